import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.editing import add_row, save_for_editing, set_cell, sort_rows, typed_cells, typed_number


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "typed.csv").write_text("Title\nrun;=x (mM);y\n1;2,125;<0,5\n2;3,5;4 ± 1\n3;1;<LOD\n", encoding="utf-8")
    return save_for_editing(fp.read_table(tmp_path / "typed.csv"), tmp_path / "runs.csv")


def test_the_editable_copy_means_what_the_original_did(sheet):
    pd.testing.assert_frame_equal(fp.read_table(sheet), fp.read_table(sheet.with_name("typed.csv")), check_like=True)
    assert typed_cells(sheet).y.tolist() == ["<0.5", "4", "<LOD"]


def test_an_edit_never_undoes_one_made_elsewhere(sheet):
    seen = typed_cells(sheet).iloc[1].tolist()
    set_cell(sheet, 1, 2, "5,25", seen)
    set_cell(sheet, 1, 1, "-3", seen)
    with pytest.raises(fp.InputError, match="changed elsewhere"):
        set_cell(sheet, 1, 2, "6", seen)
    assert fp.read_table(sheet).loc[1, ["=x", "y"]].tolist() == [-3, 5.25]


def test_added_rows_can_be_sorted_in(sheet):
    add_row(sheet, {"run": 1.5, "y": 7})
    sort_rows(sheet)
    assert fp.read_table(sheet).y.tolist() == [0.25, 7, 4, 0]


@pytest.mark.parametrize("text", ["2,125", "", "1O", "<5", "5 mL", "1e999"])
def test_a_typed_number_is_never_guessed(text):
    with pytest.raises(fp.InputError):
        typed_number(text, "The feed")

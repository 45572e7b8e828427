import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.editing import save_for_editing, typed_cells, typed_number


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "typed.csv").write_text("Title\nrun;=x (mM);y\n1;2,125;<0,5\n2;3,5;4 ± 1\n3;1;<LOD\n", encoding="utf-8")
    return save_for_editing(fp.read_table(tmp_path / "typed.csv"), tmp_path / "runs.csv")


def test_the_editable_copy_means_what_the_original_did(sheet):
    pd.testing.assert_frame_equal(fp.read_table(sheet), fp.read_table(sheet.with_name("typed.csv")), check_like=True)
    assert typed_cells(sheet).y.tolist() == ["<0.5", "4", "<LOD"]


@pytest.mark.parametrize("text", ["2,125", "", "1O", "<5", "5 mL", "1e999"])
def test_a_typed_number_is_never_guessed(text):
    with pytest.raises(fp.InputError):
        typed_number(text, "The feed")

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.recipe.files.pipetting import pipetting_notes, volumes
from fermpilot.recipe.files.sheets import write_next_sheet
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.sheet import confirmation_rows, first_sheet, next_rows

STUDY = fp.Study(
    [fp.Factor("a", 0, 10, "g/L", 0.5, stock=100), fp.Factor("b", 0, 10, "g/L", 0.5, stock=40), fp.Factor("T", 25, 35)],
    [fp.Response("y")],
    flask_volume_mL=50,
)
CONTROL = {"a": 2, "b": 12, "T": 30}


def results(study):
    table = study.design(12)
    return table.assign(y=100 - (table["a"] - 6) ** 2 - (table["b"] - 4) ** 2 + np.resize([0.3, -0.3], 12))


@pytest.fixture(scope="module")
def fit():
    return STUDY.fit(results(STUDY))


@given(st.floats(0, 10), st.floats(0, 10), st.floats(0.2, 5000))
def test_volumes_fill_the_flask_and_give_the_concentrations(a, b, flask):
    row = volumes(replace(STUDY, flask_volume_mL=flask), np.array([[a, b, 30]])).iloc[0].to_numpy()
    assert row.sum() == pytest.approx(flask, rel=1e-4)
    assert row[:2] * [100, 40] / flask == pytest.approx([a, b], rel=1e-3, abs=1e-12)


def test_only_recipes_that_fit_the_flask_are_proposed():
    weak = replace(STUDY, factors=[fp.Factor("a", 0, 10, stock=6), *STUDY.factors[1:]])
    sheet = first_sheet(weak, 10)
    outcome = analyse(weak.fit(results(STUDY)))
    for recipes in (sheet, outcome.new_rows, outcome.fit.best()):
        assert (recipes["a"] / 6 + recipes["b"] / 40 <= 1 + 1e-9).all()
    assert outcome.fit.best()["a"].iloc[0] >= 5
    assert any(note.code == "flask-limit" for note in outcome.notes)


def test_a_recipe_that_overflows_the_flask_is_refused():
    weak = replace(STUDY, factors=[fp.Factor("a", 0, 10, stock=12), *STUDY.factors[1:]])
    with pytest.raises(fp.InputError, match=r"doesn't fit the flask.*a takes the most"):
        volumes(weak, np.array([[10, 10, 30]]))
    with pytest.raises(fp.InputError, match="doesn't fit the flask"):
        first_sheet(replace(weak, control={"a": 12, "b": 5, "T": 30}))
    with pytest.raises(fp.InputError, match=r"No recipe fits the flask.* 62\.5 mL"):
        replace(STUDY, factors=[fp.Factor("a", 5, 10, stock=4)])


def test_stocks_need_a_flask_and_tiny_volumes_are_pointed_out():
    with pytest.raises(fp.InputError, match="flask_volume_mL"):
        first_sheet(replace(STUDY, flask_volume_mL=None))
    small = replace(STUDY, flask_volume_mL=0.05)
    assert next(pipetting_notes(small, first_sheet(small))).code == "tiny-volume"
    assert list(pipetting_notes(STUDY, first_sheet(STUDY))) == []


def test_without_a_control_the_best_run_is_repeated(fit):
    rows, table = next_rows(fit, fit.suggest(3)), results(STUDY)
    assert rows[["a", "b", "T"]].iloc[:3].equals(fit.suggest(3)[["a", "b", "T"]])
    assert rows[["a", "b", "T"]].iloc[3].tolist() == table.loc[table["y"].idxmax(), ["a", "b", "T"]].tolist()
    assert rows["round"].tolist() == [2] * 4


def test_a_control_is_repeated_and_links_the_rounds_only_once_it_has_been_run():
    study = replace(STUDY, control=CONTROL)
    with_control, without = study.fit(results(study)), study.fit(results(STUDY))
    rows = next_rows(with_control, with_control.suggest(1))
    assert rows["note"].tolist() == ["", "control"]
    assert rows[["a", "b", "T"]].iloc[-1].to_dict() == CONTROL
    assert [note[:9] for note in next_rows(without, without.suggest(1))["note"]] == ["", "control", "repeat of"]


def test_every_flask_of_a_round_has_its_shared_factor():
    study = replace(STUDY, factors=[*STUDY.factors[:2], fp.Factor("T", 25, 35, shared=True)])
    fit = study.fit(results(study).assign(round=1))
    assert next_rows(fit, fit.suggest(3))["T"].nunique() == 1
    assert confirmation_rows(fit, 2)["T"].nunique() == 1


def test_confirmation_replicates_both_recipes(fit):
    rows = confirmation_rows(fit, 3)
    assert rows["note"].value_counts().to_dict() == {"confirm best": 3, "confirm earlier best": 3}
    assert (rows[rows["note"] == "confirm best"][["a", "b", "T"]] == fit.best()[["a", "b", "T"]].iloc[0]).all(axis=None)
    with pytest.raises(fp.InputError, match="not 1"):
        confirmation_rows(fit, 1)


def test_the_next_sheet_keeps_the_users_labels_and_layout(tmp_path):
    table = results(STUDY).assign(Block=3, rpm=200, Flask=[f"F{number:02}" for number in range(1, 13)])
    source = tmp_path / "mine.csv"
    table.to_csv(source, sep=";", decimal=",", index=False)
    fit = STUDY.fit(source)
    path = write_next_sheet(STUDY, source, next_rows(fit, fit.suggest(1)), tmp_path)
    sheet = pd.read_csv(path, sep=";", decimal=",")
    pd.testing.assert_frame_equal(sheet[table.columns].iloc[:12], table, check_dtype=False)
    assert path.name == "round-4.csv"
    assert sheet[["Flask", "Block", "rpm"]].iloc[12:].to_numpy().tolist() == [["F13", 4, 200], ["F14", 4, 200]]
    assert sheet["y"].iloc[12:].isna().all()

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.study_file import read_study, write_study

A, B, Y = fp.Factor("a", 0, 10, unit="g/L"), fp.Factor("b", 0, 10), fp.Response("y")
STUDY = fp.Study([A, B], [Y])
FEED = fp.Profile("feed", {0: 2, 10: (2, 8), 30.5: (1, 9)}, unit="mL/h", rising=True, max_total=200, hours=(0, 40))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fp.Factor("a", 5, 1), "5"),
        (lambda: fp.Factor("a", 0, math.nan), "nan"),
        (lambda: fp.Factor("a", "0", 1), "'0'"),
        (lambda: fp.Factor("a", 0, 1, step=2), "wider"),
        (lambda: fp.Factor("a", 0, 1, log=True), "above 0"),
        (lambda: fp.Factor("a", categories="xy"), "'xy'"),
        (lambda: fp.Factor("a", categories=["x", "X"]), "different"),
        (lambda: fp.Response("y", goal="most"), "'most'"),
        (lambda: fp.Response("y", goal="target"), "is missing"),
        (lambda: fp.Response("y", target=3), "must be .target"),
        (lambda: fp.Response("y", goal="within"), "bound"),
        (lambda: fp.Limit({"a": 1}), "bound"),
        (lambda: fp.Limit({"a": 1}, 3, 2), "3"),
        (lambda: fp.Profile("p", {12: (5, 1)}), r"\(5, 1\)"),
        (lambda: fp.Profile("p", {12: 3}), "range"),
        (lambda: fp.Profile("p", {1: (5, 6), 2: (1, 2)}, rising=True), "can't rise"),
        (lambda: fp.Study([A, fp.Factor("A", 0, 1)], [Y]), "told apart"),
        (lambda: fp.Study([fp.Factor("y_low", 0, 1)], [Y]), "y_low"),
        (lambda: fp.Study([fp.Factor("Round", 0, 1)], [Y]), "own meaning"),
        (lambda: fp.Study([A], [Y], [fp.Limit({"c": 1}, high=1)]), "'c'"),
        (lambda: fp.Study([A, B], [Y], [fp.Limit({"a": 1, "b": 1}, low=21)]), "a . b ≥ 21"),
        (lambda: fp.Study([A], [Y], [fp.Limit({"a": 1}, low=11)]), "a ≥ 11"),
        (lambda: fp.Study([A, B], [Y], control={"a": 1}), "needs a value for b"),
        (lambda: fp.Study([A], [Y], seed=-1), "-1"),
        (lambda: fp.Study([fp.Factor(f"x{i}", 0, 1) for i in range(31)], [Y]), "to 30, not 31"),
        (lambda: fp.Study(["a"], [Y]), "list of Factor"),
    ],
)
def test_a_wrong_description_is_refused_and_quoted(build, message):
    with pytest.raises(fp.InputError, match=message):
        build()


def test_a_study_survives_its_file_and_a_pickle(tmp_path):
    study = fp.Study(
        [
            fp.Factor("Mg²⁺ salt", np.float64(0.1), np.int64(10), unit="µM", log=True, stock=1000),
            FEED,
            fp.Factor("T", 25, 37, step=0.5, shared=True),
            fp.Factor("source", categories=["urea", 2]),
        ],
        [fp.Response("pH", goal="within", low=4), fp.Response("size", goal="target", target=0, weight=2)],
        [fp.Limit({"T": 1, "feed@10h": -0.5}, high=35)],
        seed=7,
        control={"Mg²⁺ salt": 0, "feed@10h": 3, "feed@30.5h": 4, "T": 30, "source": 2},
        flask_volume_mL=50,
    )
    write_study(study, tmp_path / "study.toml")
    assert read_study(tmp_path / "study.toml") == study == pickle.loads(pickle.dumps(study))
    assert hash(read_study(tmp_path / "study.toml")) == hash(study)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("low = 0, hihg = 1", "study.toml, factor a: unknown key 'hihg'"),
        ("low = 2, high = 1", "study.toml: The low end of a"),
        ("low = true, high = 3", "True"),
        ("knots = 3", "named by their hours"),
        ("knots = { 1 = [1, 2] }, rising = 'no'", "True or False"),
        ("low = '1', high = inf", "must be a number"),
        ("knots = { noon = [1, 2] }", "noon"),
    ],
)
def test_a_wrong_study_file_is_named(tmp_path, entry, message):
    (tmp_path / "study.toml").write_text(f"[factors]\na = {{ {entry} }}\n[responses.y]\n", encoding="utf-8")
    with pytest.raises(fp.InputError, match=message):
        read_study(tmp_path / "study.toml")


def test_a_profile_is_a_factor_per_knot():
    profile = fp.Profile("biomass", {24: (18, 40), 12: (12, 28)})
    assert fp.Study([A, profile], [Y]).space.names == ["a", "biomass@12h", "biomass@24h"]
    row = pd.DataFrame({"biomass@12h": [21.5], "biomass@24h": [33.0]})
    assert profile.schedule(row) == profile.schedule(row.iloc[0]) == {12: 21.5, 24: 33.0}


def test_every_profile_rises_and_keeps_to_its_total():
    space, times = fp.Study([FEED], [Y]).space, np.linspace(0, 40, 81)
    rows = space.to_frame(space.sample(200, np.random.default_rng(0))).to_dict("records")
    feeds = np.array([np.interp(times, list(each), list(each.values())) for each in map(FEED.schedule, rows)])
    assert (np.diff(feeds) >= 0).all()
    assert 195 < np.trapezoid(feeds, times).max() <= 200 + 1e-6


def test_a_study_can_be_narrowed_by_the_hours_of_its_profile():
    space = fp.Study([FEED], [Y]).limited(FEED.limit({10: 1, 0: -1}, high=1)).space
    assert space.high[0] == 3 and space.factors[0].high == 8


def test_each_row_of_a_table_gets_its_part(tmp_path):
    (tmp_path / "runs.csv").write_text(
        "Run,Block,a (g/L),b,y,Exclude\n1,2,1,1,5 ± 1,\n2,1,2,2,,no\n3,1,3,3,<0.5,\n4,1,,4,9,spilt\n"
        "5,2,12,5,0,\n6,3,6,6,,\n",
        encoding="utf-8",
    )
    runs = read_runs(STUDY, tmp_path / "runs.csv")
    parts = [rows.tolist() for rows in (runs.used, runs.lost, runs.excluded, runs.planned, runs.outside)]
    assert parts == [[0, 2, 4], [1], [3], [5], [4]]
    measured = runs.measured["y"]
    assert measured.values.tolist() == [5, 0.25, 0] and measured.below.tolist() == [False, True, False]
    assert measured.counts.tolist() == [3, 1, 1] and measured.counts_assumed
    assert runs.rounds.tolist() == [1, 0, 0, 0, 1, 2] and runs.labels[1] == "run 2"
    assert runs.unlinked_blocks() == ["block 2"]


def test_rounds_are_linked_by_way_of_one_another():
    table = pd.DataFrame({"a": [1, 1, 2, 2, 3], "b": 0, "y": range(5), "round": [1, 2, 2, 3, 4]})
    assert read_runs(STUDY, table).unlinked_blocks() == ["round 4"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": [1, None, 3]}, "row 2, column b: the cell is blank"),
        ({"y": [1, np.inf, 3]}, "row 2, column y"),
        ({"y": [1, None, None]}, "at least 2"),
        ({"y_sd": [1, -1, 1]}, "-1 can't be a standard deviation"),
        ({"y_n": [1, 2.5, 1]}, "2.5 can't be a number of replicates"),
        ({"round": [1, None, 2]}, "which round"),
    ],
)
def test_a_wrong_cell_is_named(change, message):
    with pytest.raises(fp.InputError, match=message):
        STUDY.fit(pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 3], "y": [1, 2, 3]} | change))


def test_a_table_in_other_units_is_refused():
    with pytest.raises(fp.InputError, match=r"in mg/L, but the study gives it in g/L"):
        STUDY.fit(pd.DataFrame({"a (mg/L)": [1, 2, 3], "b": [1, 2, 3], "y": [1, 2, 3]}))


def test_too_many_runs_are_refused():
    with pytest.raises(fp.InputError, match="501 different runs"):
        STUDY.fit(pd.DataFrame(np.random.default_rng(0).random((501, 3)), columns=["a", "b", "y"]))

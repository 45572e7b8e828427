"""The sentences of `fit.notes`, on simulated runs whose truth is known."""

import re
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fermpilot as fp
from fermpilot.recipe.answer import answer
from fermpilot.recipe.fitting.confirmation import confirmation
from fermpilot.recipe.notes.extrapolation import extrapolations
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.sheet import confirmation_rows

FACTORS = [fp.Factor("a", 0, 10), fp.Factor("b", 0, 10)]
STUDY = fp.Study(FACTORS, [fp.Response("y")])


def dome(table):
    return 100 - (table["a"] - 6) ** 2 - (table["b"] - 4) ** 2


def grid(truth=dome, noise=0.5, seed=0):
    table = pd.DataFrame([(a, b) for a in (0, 3, 7, 10) for b in (0, 2, 6, 10)], columns=["a", "b"], dtype=float)
    table.insert(0, "run", range(1, 17))
    return table.assign(y=truth(table) + np.random.default_rng(seed).normal(0, noise, 16))


def said(notes, code):
    """The text of the notes with this code."""
    return " ".join(note for note in notes if note.code == code)


@cache
def plain_fit():
    return STUDY.fit(grid())


def test_a_clean_study_gets_few_notes_and_no_warnings():
    notes = plain_fit().notes
    assert [note.code for note in notes] == ["gain", "no-further-round", "relevance"]
    assert {note.severity for note in notes} == {"info"}


@pytest.mark.parametrize("goal", ["max", "min"])
def test_the_gain_is_stated_in_the_goals_direction(goal):
    sign = 1 if goal == "max" else -1
    fit = fp.Study(FACTORS, [fp.Response("y", goal=goal)]).fit(grid(lambda table: sign * dome(table)))
    run, word, low, high = re.search(r"over run (\d+).* (raise|lower) y .* (\S+) to (\S+)\)", fit.notes[0]).groups()
    assert word == ("raise" if goal == "max" else "lower")
    true_gain = dome(fit.best()).iloc[0] - dome(grid()).iloc[int(run) - 1]
    assert true_gain - 2 < float(low) < float(high) < true_gain + 2


def test_an_optimum_on_a_bound_and_a_factor_that_does_nothing():
    notes = STUDY.fit(grid(lambda table: 10 + 3 * table["a"], 0.2)).notes
    assert "Raise a." in said(notes, "at-bound")
    assert "Drop b." in said(notes, "little-effect")


def test_a_limit_that_binds_is_named():
    notes = STUDY.limited(fp.Limit({"a": 1, "b": 1}, high=7)).fit(grid()).notes
    assert "a + b ≤ 7" in said(notes, "at-limit")
    assert said(notes, "outside")


@pytest.mark.parametrize("noise", [0, 5])
def test_noise_or_equal_results_teach_nothing(noise):
    notes = STUDY.fit(grid(lambda table: 50 + 0 * table["a"], noise, seed=1)).notes
    assert notes[0].code == "nothing-learned"
    assert not {note.code for note in notes} & {"gain", "no-gain", "at-bound", "relevance"}


def test_a_value_typed_ten_times_too_high_comes_first():
    table = grid()
    table.loc[2, "y"] *= 10
    first = STUDY.fit(table).notes[0]
    assert (first.code, first.severity) == ("suspect", "check") and "run 3 " in first


def test_lost_excluded_planned_and_undetected_runs_are_named():
    table = grid().astype({"y": object}).assign(exclude="")
    table.loc[[5, 15], "y"] = np.nan
    table.loc[3, "y"] = "<60"
    table.loc[7, "exclude"] = "contaminated"
    notes = STUDY.fit(table).notes
    assert "run 6 (no result); run 8 (excluded)" in said(notes, "left-out")
    assert "run 16" in said(notes, "planned")
    assert "run 4" in said(notes, "below-detection")


def two_rounds(second):
    later = pd.DataFrame(second, columns=["a", "b"])
    return pd.concat([grid().assign(round=1), later.assign(y=dome(later) + 500, round=2)], ignore_index=True)


def test_a_shift_between_rounds_is_stated():
    notes = STUDY.fit(two_rounds([(7, 2), (5, 4), (6, 5), (6, 3)])).notes
    found = re.search(r"shifted by (\S+) \(95% interval (\S+) to (\S+)\) in round 2", said(notes, "shift"))
    shift, low, high = map(float, found.groups())
    assert shift == pytest.approx(500, rel=0.1)
    assert low <= 500 <= high
    assert not said(notes, "unlinked")


def test_rounds_that_share_no_recipe():
    assert "round 2" in said(STUDY.fit(two_rounds([(5, 4), (6, 5), (6, 3)])).notes, "unlinked")


def test_runs_in_one_corner_call_for_another_round():
    table = pd.DataFrame([(0, 0), (1, 0), (0, 1), (2, 2), (1, 2), (2, 1), (1, 1), (2, 0)], columns=["a", "b"])
    notes = STUDY.fit(table.assign(y=dome(table) + np.random.default_rng(0).normal(0, 0.3, 8))).notes
    assert "a was only run from 0 to 2" in said(notes, "extrapolation")
    assert said(notes, "another-round")


def test_extrapolation_between_the_ranges_of_correlated_factors():
    table = pd.DataFrame({"a": [0, 2, 4, 6, 8, 10], "b": [1, 1, 5, 5, 9, 9], "y": range(6)})
    reasons = extrapolations(STUDY.space, read_runs(STUDY, table), np.array([[5, 5], [1, 9], [11, 9]]))
    assert reasons == ["", "no run came near this combination of settings", "a was only run from 0 to 10"]


def test_aliased_terms_come_with_runs_that_separate_them():
    table = fp.read_table(str(files("fermpilot.data") / "iturin" / "design_runs.csv"))
    note = said(guess_study(table).fit(table, "quadratic").notes, "aliased")
    assert "Asn×Glu partly with" in note and "Glu×Pro partly with" in note
    added = np.array(re.findall(r"Asn ([\d.]+), Glu ([\d.]+), Pro ([\d.]*\d)", note), float)
    x = np.c_[np.ones(12), np.vstack([table[["Asn", "Glu", "Pro"]], added]) / 100]
    assert np.linalg.matrix_rank((x[:, :, None] * x[:, None, :]).reshape(12, -1)) == 10


def test_factors_that_changed_together():
    table = pd.DataFrame({"a": np.arange(11.0), "b": np.arange(11.0)})
    assert "b (it always changed together with a)" in said(STUDY.fit(table.assign(y=dome(table))).notes, "confounded")


def test_bounds_and_targets_out_of_reach():
    responses = [fp.Response("y", goal="target", target=150), fp.Response("pH", goal="within", low=7)]
    notes = fp.Study(FACTORS, responses).fit(grid().assign(pH=grid(lambda table: 4 + table["a"] / 10, 0.02)["y"])).notes
    assert "pH at least 7" in said(notes, "bounds-out-of-reach")
    assert "out of reach" in said(notes, "target")


def confirmed(best, control):
    last = pd.DataFrame(
        [(6, 4, y, "confirm best") for y in best] + [(3, 2, y, "Confirm control; foamed") for y in control],
        columns=["a", "b", "y", "note"],
    )
    return pd.concat([grid().assign(round=1), last.assign(round=2)], ignore_index=True)


def test_confirmation_is_welchs_interval_from_rows_or_from_a_mean():
    best, control = [99.1, 100.4, 101.0, 99.8], [86.0, 88.9, 87.2]
    expected = stats.ttest_ind(best, control, equal_var=False).confidence_interval()
    means = confirmed([np.mean(best)], [np.mean(control)])
    means.loc[16:, ["y_sd", "y_n"]] = [[np.std(each, ddof=1), len(each)] for each in (best, control)]
    for table in (confirmed(best, control), means):
        difference = confirmation(read_runs(STUDY, table), "y").difference
        assert (difference.low, difference.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("best", "verdict"),
    [([99, 100, 101], "confirmed"), ([84, 92, 88], "not-confirmed"), ([80, 81, 80], "confirmed-worse")],
)
def test_confirmation_verdicts(best, verdict):
    fit = STUDY.fit(confirmed(best, [86.5, 87.5, 87]))
    assert fit.notes[0].code == verdict
    shown = answer(fit)
    assert shown.is_confirmed == (verdict == "confirmed")
    if shown.is_confirmed:
        assert [float(value) for _, value, _ in shown.settings + shown.results] == [6, 4, 100]


def test_the_order_of_rows_changes_neither_the_first_round_nor_the_confirmed_recipe():
    table = confirmed([99, 100, 101], [86.5, 87.5, 87])
    fit = STUDY.fit(table.assign(round="R" + table["round"].astype(str)).iloc[::-1])
    assert fit.runs.block_names == ("round R1", "round R2")
    assert answer(fit).is_confirmed


def test_a_run_that_a_bench_cannot_tell_from_the_best_recipe_is_no_rival():
    fit = STUDY.fit(pd.concat([grid(), pd.DataFrame({"a": [6.05], "b": 4.05, "y": 100})], ignore_index=True))
    assert "nearly that of row 17" in said(fit.notes, "no-gain")
    assert confirmation_rows(fit, 3)["note"].tolist() == ["confirm best"] * 3


def test_a_best_recipe_that_was_never_run_is_not_called_a_run():
    table = grid().assign(flat=50)
    fit = fp.Study(FACTORS, [fp.Response("flat"), fp.Response("y")]).fit(table)
    assert fit.optimiser.best == pytest.approx([6, 4], abs=0.5)
    assert answer(fit).title == "Best recipe"
    assert "No optimum" not in said(fit.notes, "nothing-learned") != ""

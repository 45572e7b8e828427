"""From a screen to the next study."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fermpilot as fp
from fermpilot.recipe.notes.text import rounded
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.study_file import read_study

SCREEN = Path(__file__).parent / "cases" / "saturated-screen.csv"
Y = fp.Response("y")
SQUARE = fp.Study([fp.Factor("a", 0, 10), fp.Factor("b", 0, 10)], [Y])
QUADRATIC = "y ~ a * b + I(a**2) + I(b**2)"


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def dome(runs):
    return 80 - 0.3 * (runs.a - 6) ** 2 - 0.3 * (runs.b - 4) ** 2


@pytest.fixture(scope="module")
def screen():
    return guess_study(SCREEN).fit(SCREEN)


@pytest.fixture(scope="module")
def blocked():
    runs = SQUARE.design(13, kind="central-composite")[["a", "b"]]
    runs = pd.concat([runs.assign(plate=1), runs.assign(plate=2)], ignore_index=True)
    return SQUARE.fit(runs.assign(y=dome(runs) + 20 * (runs.plate - 1) + noise(len(runs))))


def test_a_saturated_screen_is_read(screen):
    table, effects = pd.read_csv(SCREEN), screen.effects().set_index("term")
    assert screen.evidence.learned() and len(effects) == 11
    for name, effect in effects["effect"].items():
        assert effect == pytest.approx(table.groupby(name)["titer"].mean().diff().iloc[1])
    assert effects.query("active").index.tolist() == ["glucose", "yeast", "KH2PO4", "MgSO4"]
    moves = screen.advice().query("action != 'fix'").set_index("factor")["action"].to_dict()
    assert moves == {"glucose": "raise", "yeast": "raise", "KH2PO4": "lower", "MgSO4": "raise"}
    assert screen.optimiser.relevance().sum() == pytest.approx(1)


def test_between_two_levels_there_is_no_dome(screen):
    table = pd.read_csv(SCREEN)
    centre = screen.predict(table.drop(columns="titer").mean().to_frame().T)
    assert centre["titer"][0] == pytest.approx(table["titer"].mean(), rel=0.05)


def test_one_command_gives_the_next_study_which_the_next_round_uses(cli):
    first = cli("optimize", SCREEN, "--focus", "--json").json
    factors = {each.name: each for each in read_study(first["next_study"]).factors}
    assert [factors[name].bounds for name in ("glucose", "KH2PO4")] == [(2.5, 5.5), (0.5, 4)]
    held = {name: each.held for name, each in factors.items() if each.held is not None}
    assert len(held) == 7 and all(run.items() >= held.items() for run in first["next"])
    sheet = pd.read_csv(first["sheet"])
    sheet["titer"] = sheet["titer"].fillna(
        200 + 72 * sheet.glucose + 28 * sheet.yeast - 18 * sheet.KH2PO4 + 10 * sheet.MgSO4
    )
    sheet.to_csv(first["sheet"], index=False)
    second = cli("optimize", first["sheet"], "--next", 0, "--json").json
    assert second["runs"] == 17 and second["best"].items() >= held.items() and second["best"]["glucose"] > 4


def test_advice_follows_the_goal_and_the_kind_of_factor():
    factors = [
        fp.Factor("IPTG", 0.1, 10, log=True),
        fp.Factor("sugar", 10, 40, step=10),
        fp.Factor("toxin", 0, 2),
        fp.Factor("trace", 0, 1),
        fp.Factor("pH", 6, 7),
        fp.Factor("salt", categories=["Na", "K"]),
    ]
    study = fp.Study(factors, [fp.Response("y", goal="min")])
    runs = study.design(16, kind="factorial")[study.space.names]
    fit = study.fit(runs.assign(y=60 + 5 * np.log10(runs.IPTG) - runs.sugar / 2 + 4 * runs.toxin + 0.2 * noise(16, 1)))
    assert fit.advice()["action"].tolist() == ["lower", "raise", "drop", "drop", "fix", "fix"]
    after = fit.next_study().factors
    assert [each.bounds for each in after[:2]] == [(0.01, 1), (30, 60)]
    assert [each.held for each in after[2:4]] == [0, 0] and after[5].held in ("Na", "K")


def test_there_is_no_next_study_without_a_finding():
    fit = SQUARE.fit(SQUARE.design(8, kind="factorial")[["a", "b"]].assign(y=5))
    assert fit.advice().empty
    with pytest.raises(fp.InputError, match="Nothing was learned"):
        fit.next_study()


def test_the_interval_is_at_the_first_blocks_level(blocked):
    best = blocked.best().iloc[0]
    assert best.y_low < dome(best) < best.y_high < best.y_low + 3


def test_a_large_round_is_spread_out(blocked):
    runs = blocked.suggest(31)[["a", "b"]].to_numpy()
    gaps = np.linalg.norm(runs[:, None] - runs, axis=2) + 99 * np.eye(31)
    assert np.median(gaps.min(axis=1)) > 0.7 and np.linalg.norm(runs.mean(axis=0) - [6, 4]) < 1


def test_the_effect_of_a_plates_edge_is_estimated_and_removed():
    runs = SQUARE.space.to_frame(SQUARE.space.sample(24, np.random.default_rng(0)))
    runs["well"] = [f"{row}{column}" for row in "ADH" for column in range(3, 11)]
    runs["y"] = dome(runs) - 8 * (runs.well.str[0] != "D") + 0.5 * noise(24)
    fit, reference = SQUARE.fit(runs), smf.ols(f"{QUADRATIC} + I(well.str[0] != 'D')", runs).fit()
    edge = fit.evidence.shifts().iloc[-1]
    assert edge["block"] == "edge wells"
    assert [edge["low"], edge["high"]] == pytest.approx(reference.conf_int().iloc[1].tolist(), abs=0.3)
    assert fit.best().y[0] == pytest.approx(80, abs=1)
    assert any(note.code == "edge" and "removed" in note for note in fit.notes)


def test_the_quadratics_gain_has_its_own_interval(blocked):
    table = blocked.runs.table
    optimiser = SQUARE.fit(table, "quadratic").optimiser
    gain, reference = optimiser.gain(), smf.ols(f"{QUADRATIC} + plate", table).fit()
    here, there = ([1, a, b, a * b, a * a, b * b, 1] for a, b in (optimiser.best, blocked.runs.points[gain.row]))
    expected = reference.t_test(np.subtract(here, there)).conf_int()[0]
    assert [gain.value, (gain.low + gain.high) / 2] == pytest.approx([expected.mean()] * 2)
    assert gain.low <= expected[0]  # it also allows for lack of fit


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((458.9467, 431.2, 486.7), "459 431 487"),
        ((13487.06, 13011, 13963), "13490 13010 13960"),
        ((0.012341, 0.0118, 0.0129), "0.01234 0.0118 0.0129"),
        ((41.8, -0.04, 102.3), "42 -0.04 102"),
        ((7.0, 7.0, 7.0), "7 7 7"),
    ],
)
def test_digits_are_those_that_the_error_supports(numbers, shown):
    assert rounded(*numbers) == shown.split()

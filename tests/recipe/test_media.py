"""Held factors, listed values, ruled-out combinations, fixed components, prices and plates."""

import itertools
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.factors import Component
from fermpilot.recipe.files.plate_map import plate_map
from fermpilot.recipe.files.sheet_notes import next_sheet_notes
from fermpilot.recipe.fitting.surface import fit_surface
from fermpilot.recipe.ruled_out import RuledOut
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.sheet import bench_rows, first_sheet, next_rows
from fermpilot.recipe.study_file import read_study, study_from_dict, study_text

CASES = Path(__file__).parent / "cases"
Y = [fp.Response("titer")]
PLATES = read_study(CASES / "plates.toml")


def cost_of(recipes):
    price = recipes.additive.map({"none": 0, "tween": 0.03, "triton": 0.08})
    return 0.002 * recipes.glucose + price * recipes.dose + 0.01


@pytest.fixture(scope="module")
def sheet():
    rows = first_sheet(PLATES, 30)
    noise = np.random.default_rng(0).normal(0, 0.5, 30)
    return rows.assign(titer=50 - (rows.glucose - 25) ** 2 / 20 + 3 * rows.dose + 9 * (rows.additive == "none") + noise)


@pytest.fixture(scope="module")
def fit(sheet):
    return PLATES.fit(sheet)


def test_held_factors_are_on_the_sheet_and_earlier_runs_count():
    fit = read_study(CASES / "fixed-factor.toml").fit(CASES / "fixed-factor.csv")
    assert (len(fit.runs.used), len(fit.runs.outside)) == (12, 0)
    for recipes in (fit.best(), next_rows(fit, fit.suggest(2)).iloc[:2]):
        assert (recipes[["peptone", "KH2PO4"]] == [3, 2]).all(axis=None)


def test_the_effect_of_a_component_that_was_fixed_later_is_allowed_for():
    study = fp.Study([fp.Factor("yeast", 1, 5)], Y, fixed=[Component("glucose", 1)])
    best = study.fit(CASES / "fixed-factor.csv").best().iloc[0]
    assert (best["glucose"], best["titer"]) == (1, pytest.approx(453, abs=20))


def test_a_held_factor_may_be_missing_from_the_table_but_not_blank_where_it_varied():
    study, table = read_study(CASES / "fixed-factor.toml"), pd.read_csv(CASES / "fixed-factor.csv")
    assert set(read_runs(study, table.drop(columns="peptone")).points[:, 2]) == {3}
    with pytest.raises(fp.InputError, match="row 1, column peptone"):
        read_runs(study, table.assign(peptone=table.peptone.mask(table.index == 0)))


def test_dropped_factors_take_the_best_runs_values_and_results_stay_blank():
    table = pd.read_csv(CASES / "fixed-factor.csv")
    table.insert(4, "acetate", np.random.default_rng(0).random(12).round(2))
    fit = read_study(CASES / "fixed-factor-dropped.toml").fit(table)
    rows = next_rows(fit, fit.suggest(1))
    assert (rows[["peptone", "KH2PO4"]] == table.loc[table.titer.idxmax(), ["peptone", "KH2PO4"]]).all(axis=None)
    assert "acetate" not in rows
    assert [note.code for note in next_sheet_notes(fit, rows)] == ["dropped-factor"]


def test_listed_values_are_used_equally_often():
    plan = read_study(CASES / "uneven-levels.toml").design(12)
    assert plan.rpm.value_counts().to_dict() == {100: 3, 150: 3, 220: 3, 300: 3}


@pytest.mark.parametrize("kind", ["uniform", "lattice", "factorial", "central-composite", "d-optimal", "i-optimal"])
def test_the_additive_none_gets_no_dose(kind):
    rule = RuledOut({"additive": "none", "dose": {"above": 0}})
    plan = replace(read_study(CASES / "none-with-dose.toml"), ruled_out=[rule]).design(kind=kind)
    assert set(plan.dose[plan.additive == "none"]) == {0}
    assert plan.dose.max() > 3


@pytest.mark.parametrize("seed", range(12))
def test_the_space_has_the_recipes_that_listing_them_all_finds(seed):
    rng = np.random.default_rng(seed)
    a, b = (sorted(rng.choice(12, 4, replace=False).tolist()) for _ in range(2))
    total, cut = int(rng.integers(6, 18)), int(rng.integers(2, 9))
    factors = [fp.Factor("a", values=a), fp.Factor("b", values=b), fp.Factor("c", 0, 3, step=1)]
    factors.append(fp.Factor("k", categories=["p", "q"]))
    limit = fp.Limit({"a": 1, "b": 1, "c": 1}, total if seed % 2 else None, total)
    rules = [RuledOut({"k": "p", "a": {"above": cut}}), RuledOut({"b": {"below": cut}, "c": [1, 2]})]
    allowed = {
        (x, y, z, k)
        for x, y, z, k in itertools.product(a, b, range(4), range(2))
        if (limit.low or 0) <= x + y + z <= total and not (k == 0 and x > cut) and not (y < cut and z in (1, 2))
    }
    if not allowed:
        with pytest.raises(fp.InputError, match="No recipe"):
            fp.Study(factors, Y, [limit], ruled_out=rules)
        return
    space = fp.Study(factors, Y, [limit], ruled_out=rules).space
    assert set(map(tuple, np.vstack([space.sample(20, rng), space.from_unit(rng.random((20, 4)))]))) <= allowed
    assert set(map(tuple, space.repair(np.array(list(allowed))))) == allowed


def test_best_and_next_keep_to_the_rules_and_their_cost_is_exact(fit):
    recipes = pd.concat([fit.best(), fit.suggest(4)])
    assert not ((recipes.additive == "none") & (recipes.dose > 0)).any()
    assert set(recipes.rpm) <= {100, 150, 220, 300}
    assert np.allclose(recipes[["cost_low", "cost", "cost_high"]].T, cost_of(recipes))


def test_the_sheet_has_volumes_that_fill_the_well_and_the_cost(sheet):
    volumes = sheet.filter(like="pipette")
    assert list(volumes)[-2:] == ["pipette MgSO4 stock", "pipette water to top up"]
    assert np.allclose(volumes.sum(axis=1), 1000, atol=0.1)
    assert np.allclose(volumes.iloc[:, :3], sheet[["glucose", "dose", "MgSO4"]] * [2.5, 5, 20], rtol=1e-3)
    assert not ((volumes > 0) & (volumes < 5)).any(axis=None)
    assert np.allclose(sheet.cost, cost_of(sheet), rtol=1e-4)


def test_a_budget_limits_the_design():
    factors = [fp.Factor("a", 0, 10, price=1), fp.Factor("b", 0, 10, price=3)]
    study = fp.Study(factors, [*Y, fp.Response("cost", goal="within", high=22)], fixed=[Component("c", 4, price=0.5)])
    plan = study.design(kind="d-optimal")
    assert (plan.a + 3 * plan.b).max() == pytest.approx(20, abs=0.01)


def test_each_plate_has_every_recipe_once_in_wells_that_the_map_shows(sheet):
    assert sheet.groupby("plate").glucose.nunique().tolist() == [15, 15]
    wells = plate_map(PLATES, sheet).set_index(["plate", "row"])
    assert [wells.loc[(row.plate, row.well[0]), row.well[1:]] for row in sheet.itertuples()] == list(
        map(str, sheet.run)
    )
    assert not sheet.well.equals(first_sheet(replace(PLATES, seed=1), 30).well)


def test_edge_wells_are_marked_or_left_empty(sheet, fit):
    assert fit.runs.edge.tolist() == sheet.well.str.contains("[AD16]").tolist()
    inner = replace(PLATES, plate=replace(PLATES.plate, outer_wells=False)).design(16)
    assert not inner.well.str.contains("[AD16]").any()


def test_later_rounds_are_replicated_on_new_plates(fit):
    rows = next_rows(fit, fit.suggest(4))
    assert rows.value_counts(["glucose", "dose", "additive", "rpm"]).tolist() == [2] * 5
    assert (set(rows.plate), rows.well.nunique()) == ({3}, 10)


def test_the_file_keeps_every_key():
    held = [fp.Factor("source", categories=["a", "b"], held="b"), fp.Factor("pH", held=7)]
    study = replace(PLATES, factors=[*PLATES.factors, *held], plate=replace(PLATES.plate, outer_wells=False))
    assert study_from_dict(tomllib.loads(study_text(study)), "") == study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factors.c = {values = [1, 1]}", "twice"),
        ("factors.c = {values = [1, 2], low = 1}", "takes no low"),
        ("factors.c = {values = '1, 2'}", "list of numbers"),
        ("factors.c = {categories = ['u', 'v'], held = 'w'}", "one of u, v"),
        ("factors.c = {low = 0, high = 1, price = {p = 1}}", "every category"),
        ("factors.c = {low = 0, high = 1, price = -1}", "0 or more"),
        ("ruled_out = [{c = 1}]", "names 'c'"),
        ("ruled_out = [{k = 'r'}]", "one of p, q"),
        ("ruled_out = [{a = {over = 1}}]", "above or below"),
        ("ruled_out = [{k = 'p'}, {k = 'q'}]", "No recipe"),
        ("fixed.a = {amount = 1}", "told apart"),
        ("fixed.c = {unit = 'g'}", "'amount' is missing"),
        ("plate = {wells = 100}", "not 100"),
        ("factors.c = {held = 2}\nlimits = [{weights = {c = 1}, high = 1}]", "No recipe"),
    ],
)
def test_faulty_studies_are_refused(text, message):
    base = "factors.a = {low = 0, high = 1}\nfactors.k = {categories = ['p', 'q']}\nresponses.y = {}\n"
    with pytest.raises(fp.InputError, match=message):
        study_from_dict(tomllib.loads(base + text), "study.toml")


def test_the_quadratic_gives_a_held_factor_only_a_slope():
    runs = pd.DataFrame(itertools.product([0, 1, 2], repeat=3), columns=["a", "b", "c"])
    runs["titer"] = 9 - (runs.a - 1) ** 2 + runs.a * runs.b + 0.5 * runs.c
    study = fp.Study([fp.Factor("a", 0, 2), fp.Factor("b", 0, 2), fp.Factor("c", 0, 2, held=1)], Y)
    table = fit_surface(study, read_runs(study, runs), Y[0], "quadratic").regressor.coefficients()
    expected = {"Constant": 8, "a": 2, "b": 0, "c": 0.5, "a²": -1, "b²": 0, "a×b": 1}
    assert dict(zip(table.term, table.coefficient, strict=True)) == pytest.approx(expected, abs=1e-9)


def test_rules_that_contradict_each_other_are_refused_without_trying_every_way_round_the_others():
    factors = [fp.Factor(f"x{i}", 0, 1) for i in range(30)]
    rules = [RuledOut({f"x{i}": {"above": 0.2}, f"x{i + 1}": {"above": 0.2}}) for i in range(28)]
    rules += [RuledOut({"x29": {"above": 0.4}}), RuledOut({"x29": {"below": 0.6}})]
    with pytest.raises(fp.InputError, match="No recipe"):
        fp.Study(factors, Y, ruled_out=rules)


def test_sizes_past_the_limits_are_refused(fit):
    with pytest.raises(fp.InputError, match="listed values of a must be a whole number from 0 to 50"):
        fp.Factor("a", values=range(51))
    with pytest.raises(fp.InputError, match="number of limits"):
        fp.Study([fp.Factor("a", 0, 1)], Y, [fp.Limit({"a": 1}, high=1)] * 1001)
    with pytest.raises(fp.InputError, match="runs in the next round"):
        next_rows(fit, pd.concat([fit.best()] * 250))
    many = fit.study.space.to_frame(fit.study.space.sample(900, np.random.default_rng(0)))
    assert "too-many-runs" in [note.code for note in next_sheet_notes(fit, bench_rows(fit.study, many, 2, None, {}))]


def test_with_cost_as_the_goal_the_effects_are_those_on_the_measured_response():
    runs = pd.DataFrame({"a": [0, 0, 1, 1, 2, 2], "titer": [0.9, 1.1, 5.1, 4.9, 8.9, 9.1]})
    responses = [fp.Response("cost", goal="min"), fp.Response("titer", goal="within", low=5)]
    fit = fp.Study([fp.Factor("a", 0, 2, price=3)], responses).fit(runs)
    assert [fit.effects(name).effect[0] for name in (None, "cost")] == pytest.approx([8, 6])

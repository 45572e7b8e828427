import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.outcome import analyse
from fermpilot.report.page import Chart, Table
from fermpilot.report.recipe.page import outcome_report, recipe_report
from fermpilot.report.recipe.surfaces import contour_section, sensitivity_section, trade_off_section


def noise(count, size):
    return np.random.default_rng(0).normal(0, size, count)


def charts(section):
    return [block.figure for block in section.blocks if isinstance(block, Chart)]


@pytest.fixture(scope="module")
def fit():
    factors = [fp.Factor("a", 0, 10), fp.Factor("<b>b", 100, 200), fp.Factor("lid", categories=["foil", "<i>cap"])]
    study = fp.Study(factors, [fp.Response("y"), fp.Response("cost", goal="min", high=9)])
    table = study.design(14)
    a, b = table["a"], table["<b>b"]
    return study.fit(
        table.assign(y=99 - (a - 8) ** 2 - ((b - 130) / 10) ** 2 + noise(14, 0.3), cost=a + noise(14, 0.1))
    )


def test_the_answer_comes_first_and_users_text_stays_text(fit, tmp_path):
    shown = [section.title for section in recipe_report(fit).sections if not section.folded]
    assert shown == ["Best recipe", "Next runs"]
    body = fit.report(tmp_path / "report.html").read_text(encoding="utf-8").split("</main>")[0]
    for markup in ("<b>b", "<i>cap", r"\u003cb\u003eb", r"\u003ci\u003ecap"):
        assert markup not in body


def test_the_map_shows_the_predictions_with_the_runs_on_it(fit):
    surface, runs, _ = charts(contour_section(fit))[0]["data"]
    recipe = fit.best().assign(**{"a": surface["x"][3], "<b>b": surface["y"][20]})
    assert surface["z"][20][3] == pytest.approx(fit.predict(recipe)["y"].iloc[0], rel=1e-5)
    assert runs["x"] == pytest.approx(fit.runs.table["a"].tolist())


def test_the_trade_off_rises_with_cost_and_shows_the_bound(fit):
    (chart,) = charts(trade_off_section(fit))
    front = chart["data"][1]
    assert np.corrcoef(front["x"], front["y"])[0, 1] > 0.8
    assert [shape["x0"] for shape in chart["layout"]["shapes"]] == [9]


def test_a_mixture_is_mapped_on_its_triangle():
    factors = [fp.Factor(name, 0, 100) for name in "pqr"]
    study = fp.Study(factors, [fp.Response("y")], [fp.Limit(dict.fromkeys("pqr", 1), 100, 100)])
    table = study.design(12)
    fit = study.fit(table.assign(y=50 - ((table["p"] - 50) ** 2 + (table["q"] - 30) ** 2) / 100 + noise(12, 0.3)))
    surface = charts(contour_section(fit))[0]["data"][0]
    drawn = ~np.isnan(np.array(surface["z"], float))
    assert np.array_equal(drawn, np.add.outer(surface["y"], surface["x"]) <= 100.001)
    assert not any("aliased" in note or "can't show" in note for note in fit.notes)


def test_nothing_is_mapped_when_nothing_was_learned():
    fit = fp.Study([fp.Factor("a", 0, 1), fp.Factor("b", 0, 1)], [fp.Response("y")]).fit(
        pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": 5.0})
    )
    titles = [section.title for section in recipe_report(fit).sections]
    assert titles[0].startswith("No optimum found")
    assert "Maps of the response" not in titles


def test_compare_adds_all_four_models(monkeypatch):
    monkeypatch.setattr("fermpilot.models.network.regressor.ALGORITHMS", ["levenberg-marquardt"])  # for speed
    table = pd.DataFrame({"x": [0, 1, 2, 3, 4], "y": [1.0, 3.9, 5.1, 4.0, 1.1]})
    outcome = analyse(fp.Study([fp.Factor("x", 0, 4)], [fp.Response("y")]).fit(table), next_runs=0, compare=True)
    (section,) = [each for each in outcome_report(outcome).sections if each.title == "The four models compared"]
    for block in section.blocks:
        if isinstance(block, Table):
            assert block.frame["model"].tolist() == ["auto", "quadratic", "network", "lssvm"]
    assert len(charts(section)[0]["data"]) == 5


def test_the_star_is_on_the_confirmed_recipe():
    runs = pd.DataFrame({"a": [0, 2, 4, 8, 10, 5, 5, 5, 0, 0, 0], "round": [1] * 5 + [2] * 6})
    runs["y"] = 50 - (runs.a - 6) ** 2 + noise(11, 0.1)
    runs["note"] = [""] * 5 + ["confirm best"] * 3 + ["confirm control"] * 3
    fit = fp.Study([fp.Factor("a", 0, 10)], [fp.Response("y")]).fit(runs)
    assert fit.best().a[0] == pytest.approx(6, abs=0.3)
    assert sensitivity_section(fit).blocks[1].figure["data"][-1]["x"] == [5]

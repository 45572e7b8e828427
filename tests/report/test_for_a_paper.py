import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pydoe import bbdesign, fracfact, pbdesign

import fermpilot as fp
from fermpilot.report.charts import figure, points
from fermpilot.report.export import export_report
from fermpilot.report.page import Chart, Report, Section, Table
from fermpilot.report.recipe.page import recipe_report


def tables(report):
    return {b.name or s.title: b.frame for s in report.sections for b in s.blocks if isinstance(b, Table)}


def words(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


@pytest.fixture(scope="module")
def runs():
    z = bbdesign(3)
    y = 80 + 4 * z[:, 0] - 6 * z[:, 0] ** 2 - 5 * z[:, 1] ** 2 + np.random.default_rng(1).normal(0, 0.5, 15)
    return pd.DataFrame(z * [2, 0.1, 10] + [300, 7, 50], columns=["heat", "pH", "salt"]).assign(y=y)


@pytest.fixture(scope="module")
def report(runs):
    factors = [fp.Factor(name, runs[name].min(), runs[name].max()) for name in ("heat", "pH", "salt")]
    return recipe_report(fp.Study(factors, [fp.Response("y")]).fit(runs, "quadratic"))


def test_each_term_has_one_p_and_the_coding_is_stated(report):
    shown = tables(report)
    assert shown["ANOVA y"].p[1:10].tolist() == pytest.approx(shown["Coefficients y"].p[1:].tolist())
    assert shown["Coding y"].iloc[0].tolist() == ["heat", 298, 300, 302]


def test_both_equations_give_the_fitted_values_as_printed(report, runs):
    shown = tables(report)
    coded = pd.DataFrame(bbdesign(3), columns=runs.columns[:3])
    for values, text in zip((coded, runs), shown["Equation y"].equation, strict=True):
        text = re.sub(r"(\d) (?=\w)", r"\1*", text.removeprefix("y = "))
        formula = text.translate({ord("−"): "-", ord("×"): "*", ord("²"): "**2"})
        assert values.eval(formula).tolist() == pytest.approx(shown["Residuals y"].fitted.tolist(), abs=0.02)


def test_the_command_exports_every_table_and_figure_with_the_methods(cli, runs, tmp_path):
    runs.assign(exclude=[""] * 14 + ["yes"]).to_csv(tmp_path / "runs.csv", index=False)
    options = ["--model", "quadratic", "--term", "heat^2", "--term", "pH^2", "--export", "--next", "0", "--json"]
    saved = cli("optimize", tmp_path / "runs.csv", "-o", tmp_path, *options).json
    folder, page = tmp_path / "paper", (tmp_path / "report.html").read_text(encoding="utf-8")
    assert saved["paper"] == str(folder)
    sheets = {name.partition(" ")[2]: sheet for name, sheet in pd.read_excel(folder / "tables.xlsx", None).items()}
    assert sheets["Coefficients y"].term.tolist() == ["Constant", "heat", "pH", "heat²", "pH²"]
    assert len(sheets) > page.count("<table>")
    assert len(list(folder.glob("*.svg"))) == page.count('<div class="plot">')
    assert {"heat", "pH", "y"} <= words(next(folder.glob("*surface-y-heat-ph.svg")))
    methods = (folder / "methods.txt").read_text(encoding="utf-8")
    for fact in (
        "14 runs",
        "Box–Behnken design with 2 centre points",
        "analysis: row 16",
        "2 linear terms and 2 squares",
    ):
        assert fact in methods


def test_an_export_repeats_itself_keeps_text_as_text_and_retires_old_figures(tmp_path):
    def export(name):
        chart = Chart(figure([points([1, 2], [3, 4], "")], "$a^$ &lt;葡&gt;", "y"), name=name)
        return next(export_report(Report("", [Section("", [chart])]), tmp_path).glob("*.svg"))

    first = export("../a/b").read_bytes()
    second = export("c")
    assert second.read_bytes() == first == (tmp_path / "earlier/figure-01-a-b.svg").read_bytes()
    assert "$a^$ <葡>" in words(second)


def test_a_fractions_plots_name_the_active_terms_and_mark_their_aliases(tmp_path):
    z = fracfact("a b c d abc bcd")
    y = 50 + 9 * z[:, 0] - 6 * z[:, 1] + 4 * z[:, 0] * z[:, 1] + np.random.default_rng(0).normal(0, 1, 16)
    study = fp.Study([fp.Factor(name, -1, 1) for name in "abcdef"], [fp.Response("y")])
    report = recipe_report(study.fit(pd.DataFrame(z, columns=list("abcdef")).assign(y=y)))
    (section,) = [each for each in report.sections if each.title == "Effects"]
    pareto, half_normal = (block.figure for block in section.blocks[:2])
    assert pareto["layout"]["yaxis"]["ticktext"][:3] == ["a", "b", "a×b *"]
    assert [trace["text"] for trace in half_normal["data"] if "text" in trace["mode"]] == [["a", "a×b *"], ["b"]]
    assert tables(report)["Aliases"].set_index("term").loc["c×e"].tolist() == ["wholly", "a×b"]
    assert tables(report)["ANOVA y"].set_index("source").includes["a×b"] == "c×e"
    assert "a×b *" in words(next(export_report(Report("", [section]), tmp_path).glob("*half-normal*")))


def test_a_screens_curvature_stays_out_of_the_error_and_its_aliases_have_partners():
    z = np.vstack([pbdesign(11), np.zeros((3, 11))])
    y = 390 + 123 * z[:, 0] + np.r_[np.zeros(12), 300, 310, 320]
    table = pd.DataFrame(z + 2, columns=list("abcdefghijk")).assign(y=y)
    shown = tables(
        recipe_report(fp.Study([fp.Factor(name, 1, 3) for name in "abcdefghijk"], [fp.Response("y")]).fit(table))
    )
    f = shown["ANOVA y"].set_index("source").F
    assert (f["a"], f["Curvature"]) == pytest.approx((12 * 123**2 / 100, 12 * 3 / 15 * 310**2 / 100))
    assert shown["Aliases"].set_index("term").loc["a×b"].tolist() == ["partly", "c, d, e, f, g, h, i, j and k"]

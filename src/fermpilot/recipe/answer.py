"""The best recipe, and tables of recipes, as the terminal, the report and the app show them."""

from dataclasses import dataclass

import pandas as pd

from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.text import amount, rounded, setting
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.display import show_number
from fermpilot.tables.units import join_unit

Line = tuple[str, str, str]  # name, value, detail


@dataclass(frozen=True)
class Answer:
    title: str
    settings: list[Line]
    results: list[Line]


def answer(fit: Fit) -> Answer:
    study, best = fit.study, fit.best()
    row, point = best.iloc[0], study.space.to_points(best)[0]
    results = []
    for each in study.responses:
        value, low, high = rounded(*row[[each.name, f"{each.name}_low", f"{each.name}_high"]])
        detail = "from the prices" if study.is_computed(each) else f"predicted; 95% interval {low} to {high}"
        if fit.model == "quadratic" and not study.is_computed(each):
            # Users check a quadratic against other programs digit by digit.
            detail += f"; the equation gives {amount(row[each.name], digits=7)}"
        results.append((each.name, f"{value} {each.unit}".strip(), detail))
    settings = [(factor.name, setting(factor, x), "") for factor, x in zip(study.space.factors, point, strict=True)]
    title = "Best recipe" if fit.model == "auto" else f"Best recipe, by the {fit.model} model"
    return Answer(
        title if fit.evidence.learned() else "No optimum found: the best recipe that was run", settings, results
    )


def ranges(study: StudySpec) -> list[Line]:
    """What each factor may be."""
    lines = []
    for factor in study.space.factors:
        low, high = factor.bounds
        allowed = ", ".join(factor.categories) or f"{low:.12g} to {setting(factor, high)}"
        lines.append(
            (factor.name, allowed if factor.held_at is None else f"held at {setting(factor, factor.held_at)}", "")
        )
    return lines


def readable_effects(effects: pd.DataFrame) -> pd.DataFrame:
    cells = [rounded(*row) for row in effects[["effect", "effect_low", "effect_high"]].to_numpy()]
    shown = {
        "term": effects["term"],
        "effect": [float(value) for value, _, _ in cells],
        "95% interval": [f"{low} to {high}" for _, low, high in cells],
        "active": effects["active"].map({True: "yes", False: ""}),
    }
    return pd.DataFrame(shown | ({"aliased with": effects["aliases"]} if effects["aliases"].any() else {}))


def with_intervals(study: StudySpec, predicted: pd.DataFrame) -> pd.DataFrame:
    """One column for each response, as in "78.5 (77.7 to 79.4)", in place of three."""
    for name in (response.name for response in study.responses):
        ends = [f"{name}_low", f"{name}_high"]
        cells = ["{} ({} to {})".format(*rounded(*row)) for row in predicted[[name, *ends]].to_numpy()]
        predicted = predicted.drop(columns=ends)
        predicted[name] = cells
    return predicted


def readable(study: StudySpec, recipes: pd.DataFrame) -> pd.DataFrame:
    """Units in the headers, no empty notes, and settings in full where the usual five digits would round them."""
    shown = recipes.drop(columns=["note"] if "note" in recipes and not recipes["note"].fillna("").any() else [])
    for factor in study.space.factors:
        if factor.name in shown and not factor.is_categorical:
            exact = shown[factor.name].map(lambda value: show_number(value, 12))
            if not exact.equals(shown[factor.name].map(show_number)):
                shown[factor.name] = exact
    units = sheet_units(study)
    return shown.rename(columns=lambda name: join_unit(name, units.get(name)))

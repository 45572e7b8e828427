"""The best recipe, and tables of recipes, as the terminal, the report and the app show them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.confirmation import Confirmation, confirmation
from fermpilot.recipe.notes.text import amount, range_text, rounded, setting
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.display import show_number
from fermpilot.tables.units import join_unit

Line = tuple[str, str, str]  # name, value, detail


@dataclass(frozen=True)
class Answer:
    title: str
    settings: list[Line]
    results: list[Line]
    recipe: pd.DataFrame
    is_confirmed: bool


def recommended(fit: Fit) -> np.ndarray:
    """The recipe that the last round confirmed, or else the model's best."""
    confirmed = _confirmed(fit)
    return confirmed[fit.study.response().name].point if confirmed else fit.optimiser.best


def answer(fit: Fit) -> Answer:
    """The `recommended` recipe, with what its confirmation flasks gave, or else its predictions."""
    study, confirmed, point = fit.study, _confirmed(fit), recommended(fit)
    best = fit.predict(study.space.to_frame(point))
    row, results = best.iloc[0], []
    for each in study.responses:
        value, low, high = rounded(*row[[each.name, f"{each.name}_low", f"{each.name}_high"]])
        detail = f"predicted; 95% interval {low} to {high}"
        if study.is_computed(each):
            detail = "from the prices"
        elif each.name in confirmed:
            flasks = confirmed[each.name].best
            value, low, high = rounded(flasks.value, flasks.low, flasks.high)
            detail = f"measured in {flasks.flasks} flasks; 95% interval {low} to {high}"
        elif fit.model == "quadratic":
            # Users check a quadratic against other programs digit by digit.
            detail += f"; the equation gives {amount(row[each.name], digits=7)}"
        results.append((each.name, f"{value} {each.unit}".strip(), detail))
    settings = [(factor.name, setting(factor, x), "") for factor, x in zip(study.space.factors, point, strict=True)]
    if confirmed:
        title = "Confirmed recipe"
    elif not fit.optimiser.has_optimum:
        title = "No optimum found: the best recipe that was run"
    else:
        title = "Best recipe" if fit.model == "auto" else f"Best recipe, by the {fit.model} model"
    return Answer(title, settings, results, best, bool(confirmed))


def _confirmed(fit: Fit) -> dict[str, Confirmation]:
    """By response. Empty unless the last round's recipe beat its reference and kept every bound."""
    found = {each: result for each in fit.study.responses if (result := confirmation(fit.runs, each.name))}
    main = found.get(fit.study.response())
    is_won = main is not None and main.is_last_round and main.is_better(fit.study.response())
    if is_won and all(result.keeps_bounds(each) for each, result in found.items()):
        return {each.name: result for each, result in found.items()}
    return {}


def ranges(study: StudySpec) -> list[Line]:
    """What each factor may be."""
    return [(factor.name, range_text(factor), "") for factor in study.space.factors]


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

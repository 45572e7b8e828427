"""A campaign's profiles: those tried, coloured by their results, and the recommended one."""

import numpy as np
import pandas as pd

from fermpilot.recipe.answer import answer
from fermpilot.recipe.notes.text import amount
from fermpilot.recipe.outcome import Outcome
from fermpilot.recipe.profile import Profile
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, figure, line, plain, points
from fermpilot.report.page import Chart, Section

# Viridis, without the yellow that is lost on white. Plotly has no colour scale for lines, so they are mixed here.
SCALE = np.array([(68, 1, 84), (62, 74, 137), (38, 130, 142), (53, 183, 121), (180, 222, 44)])
MOST_DRAWN = 200


def profile_section(outcome: Outcome) -> Section:
    """Empty for a study without profiles."""
    return Section("Profiles", [_chart(outcome, profile) for profile in outcome.fit.study.profiles])


def _chart(outcome: Outcome, profile: Profile) -> Chart:
    fit = outcome.fit
    response = fit.study.response()
    measured = fit.runs.measured[response.name]
    recipes = fit.study.space.to_frame(fit.runs.points[measured.rows])
    suspect = fit.evidence.is_suspect(response)
    # One mistyped result would squeeze all the others into one colour.
    low, high = measured.values[~suspect].min(), measured.values[~suspect].max()

    def trace(recipe: pd.Series, name: str, colour: str, **style: object) -> Trace:
        schedule = profile.schedule(recipe)
        return line(list(schedule), list(schedule.values()), name, colour, **style)

    traces = []
    best_last = np.argsort(measured.values * (response.sign or 1), kind="stable")
    for index in best_last[-MOST_DRAWN:]:
        value = measured.values[index]
        label = f"{fit.runs.labels[measured.rows[index]]}: {amount(value, response.unit)}"
        colour = GREY if suspect[index] else _colour((value - low) / (high - low) if high > low else 0.5)
        hover = plain(label + (" (suspect)" if suspect[index] else "")) + "<br>%{y} at %{x} h<extra></extra>"
        traces.append(trace(recipes.iloc[index], "", colour, line={"width": 1.5}, hovertemplate=hover))
    for number, (_, recipe) in enumerate(outcome.new_rows.iterrows()):
        dotted = {"width": 1.5, "dash": "dot"}
        traces.append(trace(recipe, "next runs", COLOURS[6], line=dotted, legendgroup="next", showlegend=not number))
    name = "recommended" if fit.optimiser.has_optimum else "best that was run"
    traces.append(trace(answer(fit).recipe.iloc[0], name, COLOURS[1], mode="lines+markers", line={"width": 4}))
    bar = {
        "color": [low, high],
        "colorscale": [[share, _colour(share)] for share in np.linspace(0, 1, len(SCALE))],
        "colorbar": {"title": {"text": axis_title(response.name, response.unit), "side": "right"}, "thickness": 14},
    }
    traces.append(points([np.nan] * 2, [np.nan] * 2, "", marker=bar, hoverinfo="skip"))
    drawn = "Each thin line is a run" if len(best_last) <= MOST_DRAWN else f"The best {MOST_DRAWN} runs are drawn"
    return Chart(
        figure(traces, "time (h)", axis_title(profile.name, profile.unit), height=420),
        f"{drawn}, coloured by the {response.name} that was measured.{' Suspects are grey.' if suspect.any() else ''}",
        wide=True,
        name=f"profiles of {profile.name}",
    )


def _colour(share: float) -> str:
    red, green, blue = (round(np.interp(share, np.linspace(0, 1, len(SCALE)), channel)) for channel in SCALE.T)
    return f"rgb({red},{green},{blue})"

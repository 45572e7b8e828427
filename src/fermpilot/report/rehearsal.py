"""The page for a rehearsal: bands, chances, and what more assays would buy."""

import numpy as np
import pandas as pd

from fermpilot.recipe.notes.text import amount, span
from fermpilot.report.charts import COLOURS, GREY, axis_title, band, figure, line
from fermpilot.report.control import DASHED, STAIRS, TIME, limits_trace, reach_warning
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table
from fermpilot.simulation.rehearsal import Rehearsal
from fermpilot.simulation.rehearsal_notes import percent
from fermpilot.tables.units import join_unit

PERCENT_AXIS = {"tickformat": ".0%", "rangemode": "tozero"}


def rehearsal_report(rehearsal: Rehearsal) -> Report:
    """The bands, the chances, and how often to sample."""
    setup = rehearsal.setup
    sections = [
        Section(
            f"With assays every {rehearsal.assay_every_h:g} h",
            [*reach_warning(setup), Facts(rehearsal_facts(rehearsal)), *_band_charts(rehearsal)],
        ),
    ]
    if setup.tracks:
        caption = "Each interval ran the same batches. The RMSE is the median batch's."
        table = Table(interval_table(rehearsal), caption)
        blocks: list[Block] = [Notes(rehearsal.sampling_notes), table, *_interval_charts(rehearsal)]
        sections.append(Section("How often to sample", blocks))
    sections.append(Section("What was simulated", [Notes(rehearsal.run_notes)]))
    law = "the published law" if setup.model is None else "fermpilot's controller"
    return Report(
        f"A rehearsal of {rehearsal.main.batches:,} simulated batches of {setup.plant.name}",
        sections,
        f"Under {law}, with assays every {rehearsal.assay_every_h:g} h",
    )


def rehearsal_facts(rehearsal: Rehearsal) -> list[tuple[str, str, str]]:
    found, plant = rehearsal.main, rehearsal.setup.plant

    def chance(label: str, event: str) -> tuple[str, str, str]:
        low, high = found.chance_interval(event)
        return label, percent(found.chance(event)), f"of batches; 95% interval {low:.1%} to {high:.1%}"

    def spread(label: str, values: np.ndarray, unit: str, aside: str = "") -> tuple[str, str, str]:
        low, median, high = values
        return label, amount(median, unit, 3), f"{aside}90% of batches: {span(low, high, 3)}"

    per = "" if plant.dosed else " × hours"
    facts = [
        chance("Meet a feed limit", "limit"),
        spread("Final biomass", found.quantiles["biomass"][:, -1], plant.biomass_unit),
        spread("Total feed", found.quantiles["total_feed"], "", f"{join_unit('feed', plant.feed_unit)}{per}; "),
    ]
    if not rehearsal.setup.tracks:
        return facts
    leave = chance(f"Stray beyond ±{rehearsal.tolerance:g} {plant.tracked_unit}".strip(), "left")
    return [leave, facts[0], spread("Tracking error (RMSE)", found.quantiles["rmse"], plant.tracked_unit), *facts[1:]]


def interval_table(rehearsal: Rehearsal) -> pd.DataFrame:
    """`by_interval`, with headers and percentages to read."""
    table, unit = rehearsal.by_interval(), rehearsal.setup.plant.tracked_unit
    for column in table.filter(regex="^(chance|share)"):
        table[column] = table[column].map(percent)
    for column in table.filter(["rmse", "largest_error_high"]):
        table[column] = [float(f"{value:.3g}") for value in table[column]]
    headers = {
        "assay_every_h": "assay every (h)",
        "chance_of_leaving": "leave the tolerance",
        "share_of_time_outside": "time outside",
        "rmse": join_unit("RMSE", unit),
        "largest_error_high": join_unit("95% stay within ±", unit),
        "chance_of_limit": "meet a limit",
        "chance_of_alarm": "raise an alarm",
    }
    return table.rename(columns=headers)


def _band_charts(rehearsal: Rehearsal) -> list[Chart]:
    bands, plant = rehearsal.bands(), rehearsal.setup.plant
    times, (low, median, high) = bands.time_h, rehearsal.main.quantiles["tracked"]
    title = axis_title(plant.tracked, plant.tracked_unit)
    tracked = [band(times, low, high, "90% of batches"), line(times, median, "median")]
    steps = np.repeat(times, 2)[1:]
    feed = [
        band(steps, np.repeat(bands.feed_low, 2)[:-1], np.repeat(bands.feed_high, 2)[:-1], "90% of batches"),
        line(times, bands.feed_median, "median", line=STAIRS),
        limits_trace(plant),
    ]
    if rehearsal.setup.tracks:
        tracked.append(line(times, bands.setpoint, "set point", COLOURS[1], line=DASHED))
    return [
        Chart(figure(tracked, TIME, title), f"The simulated true {plant.tracked}, without the assays' error."),
        Chart(figure(feed, TIME, axis_title("feed", plant.feed_unit)), "The simulated feed."),
    ]


def _interval_charts(rehearsal: Rehearsal) -> list[Chart]:
    plant, tolerance = rehearsal.setup.plant, rehearsal.tolerance
    controlled = plant.controlled
    times, setpoint = plant.times[controlled], plant.setpoints[controlled]
    errors, chances = [], []
    for number, (hours, found) in enumerate(rehearsal.tallies.items()):
        name, colour = f"every {hours:g} h", COLOURS[number % len(COLOURS)]
        low, _, high = found.quantiles["tracked"][:, controlled] - setpoint
        errors.append(line([*times, np.nan, *times], [*low, np.nan, *high], name, colour, line={"width": 1.5}))
        chances.append(line(times, found.outside[controlled], name, colour))
    span = [rehearsal.judged_from_h, times[-1]]
    edges = [-tolerance, -tolerance, np.nan, tolerance, tolerance]
    errors.append(line([*span, np.nan, *span], edges, "tolerance", GREY, line={"dash": "dot"}))
    return [
        Chart(
            figure(errors, TIME, axis_title(f"{plant.tracked} − set point", plant.tracked_unit)),
            "At each time, 90% of batches lie between the two lines of a colour.",
        ),
        Chart(
            figure(chances, TIME, "batches outside the tolerance", yaxis=PERCENT_AXIS),
            f"The hours before {rehearsal.judged_from_h:g} h, while the controller takes hold, don't count as leaving.",
        ),
    ]

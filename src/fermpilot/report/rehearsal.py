"""The page for a rehearsal: bands, chances, and what more assays would buy."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.columns import with_unit
from fermpilot.report.charts import COLOURS, GREY, axis_title, band, figure, line
from fermpilot.report.control import DASHED, TIME, feed_trace, limits_trace, quantity_chart, reach_warning
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table
from fermpilot.simulation.plant import Plant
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

    def spread(label: str, values: np.ndarray, unit: str) -> tuple[str, str, str]:
        low, median, high = values
        return label, with_unit(median, unit), f"90% of batches: {with_unit(low, '')} to {with_unit(high, '')}"

    ceilings, finals = plant.control.limits, filter(None, (plant.product, "biomass"))
    units = plant.quantities
    facts = [
        *(chance(f"Pass {with_unit(most, units[name])} of {name}", f"over: {name}") for name, most in ceilings.items()),
        *(spread(f"Final {name}", found.quantiles[name][:, -1], units[name]) for name in finals),
        spread("Total feed", found.quantiles["total_feed"], _total_unit(plant)),
    ]
    if not rehearsal.setup.tracks:
        return [*facts, chance("Raise an alarm", "alarm")]
    return [
        chance(f"Stray beyond ±{rehearsal.tolerance:g} {plant.tracked_unit}".strip(), "left"),
        chance("Meet a feed limit", "limit"),
        spread("Tracking error (RMSE)", found.quantiles["rmse"], plant.tracked_unit),
        *facts,
    ]


def _total_unit(plant: Plant) -> str:
    unit = plant.feed_unit
    if plant.dosed or unit.endswith("/h"):
        return unit.removesuffix("/h")
    return f"{unit or 'feed'} × h"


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
    headers |= {f"chance_over_{name}": f"pass the limit on {name}" for name in rehearsal.setup.plant.control.limits}
    return table.rename(columns=headers)


def _band_charts(rehearsal: Rehearsal) -> list[Chart]:
    bands, plant, traces = rehearsal.bands(), rehearsal.setup.plant, {}
    for name in plant.quantities:
        low, median, high = rehearsal.main.quantiles[name]
        traces[name] = [band(plant.times, low, high, "90% of batches"), line(plant.times, median, "median")]
    if rehearsal.setup.tracks:
        traces[plant.control.controlled].append(line(plant.times, bands.setpoint, "set point", COLOURS[1], line=DASHED))
    steps = np.repeat(plant.times, 2)[1:]
    feed = [
        band(steps, np.repeat(bands.feed_low, 2)[:-1], np.repeat(bands.feed_high, 2)[:-1], "90% of batches"),
        feed_trace(plant.times, bands.feed_median, "median", plant.dosed),
        limits_trace(plant),
    ]
    first, *rest = (quantity_chart(plant, name, each) for name, each in traces.items())
    return [first, Chart(figure(feed, TIME, axis_title("feed", plant.feed_unit)), "Simulated feed."), *rest]


def _interval_charts(rehearsal: Rehearsal) -> list[Chart]:
    plant, tolerance = rehearsal.setup.plant, rehearsal.tolerance
    controlled = plant.controlled
    times, setpoint = plant.times[controlled], plant.setpoints[controlled]
    errors, chances = [], []
    for number, (hours, found) in enumerate(rehearsal.tallies.items()):
        name, colour = f"every {hours:g} h", COLOURS[number % len(COLOURS)]
        low, _, high = found.quantiles[plant.control.controlled][:, controlled] - setpoint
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

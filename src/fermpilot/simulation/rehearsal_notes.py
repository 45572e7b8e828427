"""What a rehearsal means, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from fermpilot.control.settings import usual_feeds
from fermpilot.notes import Note
from fermpilot.simulation.plant import Plant
from fermpilot.simulation.plants import OdePlant
from fermpilot.simulation.setup import Setup
from fermpilot.simulation.tally import FEED_LIMITS, Tally

ACCEPTABLE = 0.1  # the chance of leaving the tolerance
FEW_BATCHES = 5
ALARMS = {
    "no_response": "growth that does not follow the feed",
    "no_growth": "no growth from the feed",
    "substrate": "substrate piling up",
    "overflow": "a by-product building up",
    "doubt": "bad news in doubt",
    "assay": "a queried assay",
    "solver": "a failed plan",
}


def percent(share: float) -> str:
    """Never 0% or 100% for what did sometimes, or not always, happen."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def sampling_notes(plant: Plant, tallies: dict[float, Tally], tolerance: float, judged_from_h: float) -> Iterator[Note]:
    within = f"±{tolerance:g} {plant.tracked_unit}".strip() + f" of the set point from {judged_from_h:g} h on"
    yield Note("assay_interval", _sampling(tallies, plant.tracked_unit, within))
    gap = next(iter(tallies.values())).quantiles[plant.control.controlled][1] - plant.setpoints
    for side, missed in (("below", gap < -tolerance), ("above", gap > tolerance)):
        if len(times := plant.times[missed & (plant.times >= judged_from_h)]):
            when = f"between {times[0]:g} and {times[-1]:g} h" if len(times) > 1 else f"at {times[0]:g} h"
            text = f"Even at the shortest interval, the typical batch runs {side} the tolerance {when}."
            advice = "Look at the set point and the feed limits there before you add assays."
            yield Note("off_course", f"{text} {advice}", "caution")


def run_notes(setup: Setup, found: Tally, held: dict[str, float]) -> list[Note]:
    return [*_origin(setup, found, held), *setup.notes, *_events(found, setup.tracks)]


def _sampling(tallies: dict[float, Tally], unit: str, within: str) -> str:
    """An interval is advised only if every shorter one passes too, allowing for the number of batches."""
    hours = list(tallies)
    passed = int(np.cumprod([found.chance_interval("left")[1] <= ACCEPTABLE for found in tallies.values()]).sum())
    if passed:
        text = f"With assays every {hours[passed - 1]:g} h, at least 9 batches in 10 stay within {within}."
        if passed == len(hours):
            return f"{text} No longer interval was tried."
        return f"{text} At {hours[passed]:g} h, {percent(1 - tallies[hours[passed]].chance('left'))} did."
    densest = tallies[hours[0]]
    shortest = ", the shortest interval tried" if len(hours) > 1 else ""
    stayed = percent(1 - densest.chance("left"))
    text = f"With assays every {hours[0]:g} h{shortest}, {stayed} of batches stayed within {within}."
    if densest.chance_interval("left")[0] <= ACCEPTABLE:
        return f"{text} It takes more than {densest.batches} batches to be sure of 9 in 10."
    return f"{text} The best 95% stayed within ±{densest.quantiles['largest_error'][2]:.3g} {unit}".strip() + "."


def _events(found: Tally, tracks: bool) -> Iterator[Note]:
    limits = {name: name for name in FEED_LIMITS if tracks and found.counts[name]}
    alarms = {name: name.removeprefix("alarm: ") for name in sorted(found.counts) if name.startswith("alarm: ")}
    for code, what, events in (("limits_met", "met a limit", limits), ("alarms", "raised an alarm", alarms)):
        if shares := [f"{ALARMS.get(label, label)} {percent(found.chance(name))}" for name, label in events.items()]:
            yield Note(code, f"Batches that {what} at least once: {', '.join(shares)}.")


def _origin(setup: Setup, found: Tally, held: dict[str, float]) -> Iterator[Note]:
    if isinstance(setup.plant, OdePlant) and not held:
        yield Note("simulated", "The batches are simulated from the plant's own equations.")
        return
    text = "The batches are simulated, drawn from the model's uncertainty and its spread between batches."
    caveat = "They can't show what the model lacks, such as a failed pump, low oxygen or a contamination."
    yield Note("simulated", f"{text} {caveat}")
    if held:
        shares = f"{percent(held['biomass'])} of their biomass values and {percent(held['feed'])} of their feeds"
        yield Note("bands_checked", f"As a check, the plant's own equations were run too: the 90% bands held {shares}.")
    if setup.model is None:
        return
    summary = setup.model.summary
    if summary.batches < FEW_BATCHES:
        text = f"The spread between batches rests on only {summary.batches}, so the bands are rough."
        yield Note("few_batches", text, "caution")
    for name, (_, highest) in (("biomass", summary.output_range), ("feed", usual_feeds(setup.model))):
        if (reached := found.quantiles[name][1].max()) > 1.05 * highest:
            text = f"The {name} reaches {reached:.3g}, but the model has seen nothing above {highest:.3g}."
            yield Note("extrapolation", f"{text} Beyond that the bands are a guess.", "caution")

"""What a rehearsal means, in plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

from fermpilot.simulation.plants import Plant
from fermpilot.simulation.tally import FEED_LIMITS

if TYPE_CHECKING:
    from fermpilot.simulation.rehearsal import Rehearsal

ACCEPTABLE = 0.1  # the chance of leaving the tolerance
FEW_BATCHES = 5
ALARMS = {"no_response": "growth that does not follow the feed", "assay": "a queried assay", "solver": "a failed plan"}
ALARMS |= {"substrate": "substrate piling up"}


def percent(share: float) -> str:
    """Never 0% or 100% for what did sometimes, or not always, happen."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def sampling_notes(rehearsal: "Rehearsal") -> list[str]:
    return [_sampling(rehearsal), *_out_of_reach(rehearsal)] if rehearsal.setup.tracks else []


def run_notes(rehearsal: "Rehearsal") -> list[str]:
    return [*_origin(rehearsal), *rehearsal.setup.notes, *_events(rehearsal)]


def _sampling(rehearsal: "Rehearsal") -> str:
    """An interval is advised only if every shorter one passes too, allowing for the number of batches."""
    tallies, unit = rehearsal.tallies, rehearsal.setup.scenario.biomass_unit
    within = f"±{rehearsal.tolerance:g} {unit}".strip() + f" of the set point from {rehearsal.judged_from_h:g} h on"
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


def _out_of_reach(rehearsal: "Rehearsal") -> list[str]:
    plant, densest = rehearsal.setup.scenario, next(iter(rehearsal.tallies.values()))
    gap = densest.quantiles["biomass"][1] - plant.along(plant.setpoint)
    sentences = []
    for side, missed in (("below", gap < -rehearsal.tolerance), ("above", gap > rehearsal.tolerance)):
        if len(times := plant.times[missed & (plant.times >= rehearsal.judged_from_h)]):
            when = f"between {times[0]:g} and {times[-1]:g} h" if len(times) > 1 else f"at {times[0]:g} h"
            sentences.append(
                f"Even at the shortest interval, the typical batch runs {side} the tolerance {when}. "
                "Look at the set point and the feed limits there before you add assays."
            )
    return sentences


def _events(rehearsal: "Rehearsal") -> list[str]:
    found = rehearsal.main
    limits = {name: name for name in FEED_LIMITS if found.counts[name]}
    alarms = {name: name.removeprefix("alarm: ") for name in sorted(found.counts) if name.startswith("alarm: ")}
    return [
        f"Batches that {what} at least once: "
        + ", ".join(f"{ALARMS.get(label, label)} {percent(found.chance(name))}" for name, label in events.items())
        + "."
        for what, events in (("met a limit", limits), ("raised an alarm", alarms))
        if events
    ]


def _origin(rehearsal: "Rehearsal") -> list[str]:
    setup, held = rehearsal.setup, rehearsal.held
    if isinstance(setup.scenario, Plant) and not held:
        return ["The batches are simulated from the plant's own equations."]
    sentences = [
        "The batches are simulated, drawn from the model's uncertainty and its spread between batches. "
        "They can't show what the model lacks, such as a failed pump, low oxygen or a contamination."
    ]
    if held:
        sentences.append(
            f"As a check, the plant's own equations were run too: the 90% bands held {percent(held['biomass'])} "
            f"of their biomass values and {percent(held['feed'])} of their feeds."
        )
    if setup.model is None:
        return sentences
    record, bands = setup.model.record, rehearsal.main.quantiles
    if record.batches < FEW_BATCHES:
        sentences.append(f"The spread between batches rests on only {record.batches}, so the bands are rough.")
    highest_feed = record.input_ranges[setup.model.columns.inputs[0]][1]
    for name, highest in (("biomass", record.output_range[1]), ("feed", highest_feed)):
        if (reached := bands[name][1].max()) > 1.05 * highest:
            sentences.append(
                f"The {name} reaches {reached:.3g}, but the model has seen nothing above {highest:.3g}. "
                "Beyond that the bands are a guess."
            )
    return sentences

"""What people add to a journal, from any process: assays, retractions and acknowledgements.

A running controller takes each up at its next poll, and one that is not running when it resumes.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from datetime import time as time_of_day

from fermpilot._numbers import non_negative, positive
from fermpilot.errors import InputError
from fermpilot.reactor.history import History, read_history
from fermpilot.reactor.journal.records import Acknowledgement, Assay, Record, Retraction
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.safety.alarms import OVERRIDE
from fermpilot.tables.files import PathLike

_WATCH_AHEAD = timedelta(minutes=5)
_UNDATED_WITHIN = timedelta(hours=12)


@dataclass(frozen=True)
class EnteredAssay:
    number: int | None  # None if it was queried, and so not stored
    time_h: float
    biomass: float
    echo: str  # the conversions of the value and of the time, for the user to check
    query: str = ""


def enter_assay(
    journal: PathLike,
    biomass: float | None = None,
    *,
    at: str | None = None,
    hour: float | None = None,
    od: float | None = None,
    dilution: float = 1.0,
    others: Mapping[str, float] | None = None,
    confirm: bool = False,
) -> EnteredAssay:
    """Store an assay, unless the controller would query it and `confirm` is false.

    The sample was drawn `at` a clock time ("14:05", "2027-03-14 14:05" or "now"), or at an `hour` since inoculation.
    """
    history = read_history(journal)
    value, conversion = _biomass(history, biomass, od, dilution)
    drawn_h = history.sample_near(_drawn_h(history, at, hour))
    substrate = history.run.substrate
    others = {
        substrate if name == "substrate" else name: non_negative(each, name) for name, each in (others or {}).items()
    }
    moment = (history.run.settings.batch.inoculated + timedelta(hours=drawn_h)).astimezone()
    echo = f"{conversion}, drawn {moment:%Y-%m-%d %H:%M}, which is {drawn_h:.2f} h after inoculation."
    if any(assay.drawn_h == drawn_h for assay in history.state.assays):
        echo += " It replaces the earlier assay of that sample."
    if not history.running:
        echo += " No controller is running on this journal."

    receipt = ControllerAdapter.replayed(history.state).controller.observe(drawn_h, value, **others)
    if not (receipt.accepted or confirm):
        return EnteredAssay(None, drawn_h, value, echo, receipt.reason)
    sample = {"drawn_h": drawn_h, "biomass": value, "others": others, "od": od, "dilution": dilution}
    record = Assay.model_validate(sample | {"source": "user", "confirmed": confirm and not receipt.accepted})
    _add(history, record)
    with Journal(history.path) as stored:
        number = [assay.id for assay in stored.records(Assay)].index(record.id) + 1
    return EnteredAssay(number, drawn_h, value, echo)


def retract_assay(journal: PathLike, number: int) -> str:
    """Take back the assay with this number, and say which it was."""
    history = read_history(journal)
    assays = history.of_kind(Assay)
    if not 1 <= number <= len(assays):
        raise InputError(f"There is no assay {number}. The journal has {len(assays)}, counted from 1.")
    assay = assays[number - 1]
    if assay not in history.state.assays:
        raise InputError(f"Assay {number} is retracted already.")
    _add(history, Retraction(assay=assay.id))
    return f"{history.assay_names()[assay.id]} is retracted."


def acknowledge(journal: PathLike, names: Sequence[str] = ()) -> list[str]:
    """Acknowledge the named alarms, or else all but the one that would hand the pump back. Returns their names."""
    history = read_history(journal)
    standing = history.state.alarms.standing
    for name in names:
        if name not in standing:
            raise InputError(f"No alarm {name!r} stands. Standing: {', '.join(map(repr, standing)) or 'none'}.")
    chosen = list(names) or [name for name, alarm in standing.items() if name != OVERRIDE or not alarm.active]
    for name in chosen:
        _add(history, Acknowledgement(name=name))
    return chosen


def _add(history: History, record: Record) -> None:
    record.time_h, record.clock = history.now_h, time.time()
    with Journal(history.path, "add") as journal:
        journal.append([record])


def _biomass(history: History, biomass: float | None, od: float | None, dilution: float) -> tuple[float, str]:
    run, per_od = history.run, history.run.settings.assays.per_od
    if (biomass is None) == (od is None):
        raise InputError("Give the assay either as a biomass or as an OD.")
    if non_negative(dilution, "The dilution") < 1:
        raise InputError(f"The dilution is {dilution:g}. Give it as a factor: 20 for one part in twenty.")
    diluted = f" × dilution {dilution:g}" if dilution != 1 else ""
    if od is None:
        value = positive(biomass, "The biomass") * dilution
        return value, (f"{biomass:g}{diluted} = " if diluted else "") + run.biomass_text(value)
    if per_od is None:
        raise InputError("To enter an OD, give the run file assays.per_od, the biomass at OD 1, and start it again.")
    value = positive(od, "The OD") * dilution * per_od
    return value, f"OD {od:g}{diluted} × {run.biomass_text(per_od)} per OD = {run.biomass_text(value)}"


def _drawn_h(history: History, at: str | None, hour: float | None) -> float:
    if (at is None) == (hour is None):
        raise InputError("Say when the sample was drawn: either as a clock time or as hours since inoculation.")
    inoculated, now_h = history.run.settings.batch.inoculated, history.now_h
    if at is None:
        drawn_h, given = non_negative(hour, "The hour"), f"{hour:g} h"
    else:
        drawn_h, given = (clock_time(at, inoculated + timedelta(hours=now_h)) - inoculated) / timedelta(hours=1), at
    if not 0 <= drawn_h <= now_h + _WATCH_AHEAD / timedelta(hours=1):
        side = "before the inoculation" if drawn_h < 0 else f"in the future: the batch is {now_h:.2f} h old"
        raise InputError(f"The sample's time, {given}, is {side}.")
    return min(drawn_h, now_h)


def clock_time(text: str, now: datetime) -> datetime:
    """The moment that `text` means on this computer's clock."""
    text = text.strip()
    if text.casefold() == "now":
        return now
    moment = _dated(text, now) if ":" in text else None
    if moment is None:
        example = f"{now.astimezone():%Y-%m-%d %H:%M}"
        raise InputError(f"Can't tell when {text!r} was. Give a time in the last 12 hours, or as in {example}.")
    if moment.astimezone() != moment.replace(fold=1).astimezone():
        raise InputError(f"The clocks changed around {text}. Give the hours since inoculation instead.")
    return moment.astimezone()


def _dated(text: str, now: datetime) -> datetime | None:
    """A time with no date is the last such, if that is recent."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if abs(moment.year - now.year) <= 1 else None
    with suppress(ValueError):
        latest = (now + _WATCH_AHEAD).astimezone()
        moment = datetime.combine(latest.date(), time_of_day.fromisoformat(text.zfill(5)))
        moment -= timedelta(days=moment.astimezone() > latest)
        return moment if now - moment.astimezone() <= _UNDATED_WITHIN else None
    return None

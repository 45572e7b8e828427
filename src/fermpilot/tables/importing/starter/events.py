"""Tables in which a column says what each row is: a sample, an event, or a variable in long form."""

import re
from collections import defaultdict

from fermpilot._wording import listed
from fermpilot.notes import Note
from fermpilot.tables.importing import names
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.readings import amounts_in, unit_column
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.importing.starter.vessels import without_vessel
from fermpilot.tables.units import is_amount, is_rate


def sample_column(export: Export) -> str | None:
    """One with a unit, as "Sample (mL)", is the sample's volume."""
    return next((column for column in filter(names.sample, export.columns) if not export.unit(column)), None)


def event_column(export: Export) -> str | None:
    return next((column for column in filter(names.event, export.columns) if not export.is_numeric(column)), None)


def variable_column(export: Export) -> str | None:
    return next((name for name in filter(names.variable, export.columns) if len(export.rows_by_label(name)) > 1), None)


def in_long_form(signals: Entry, export: Export, variable: str) -> Entry:
    labels = [export.labels(variable)[rows[0]] for key, rows in export.rows_by_label(variable).items() if key]
    return {
        slug(label if len(signals) == 1 and not label.isdigit() else f"{name} {label}"): entry
        | {"only": {variable: label}}
        for name, entry in signals.items()
        if isinstance(entry, dict)
        for label in labels
    }


def amount_column(export: Export, events: str, readings: list[str]) -> str | None:
    """The numbers that go with the events, unlike those of a log that has an event now and then."""
    has_event = export.labels(events) != ""
    within = [column for column in readings if has_event[export.labels(column) != ""].all()]
    return next(filter(names.amount, within), within[0] if len(readings) == len(within) == 1 else None)


def event_signals(export: Export, events: str, amounts: str | None) -> tuple[dict[str, Entry], list[Note]]:
    kinds: dict[str, list[str]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for label in filter(None, dict.fromkeys(export.labels(events))):
        # Whatever follows the first amount is detail, as in "Sample 2 mL to freezer 4".
        kind = re.sub(r"(?<=\D)\s*\b\d.*", "*", label)
        kinds[spellings.setdefault(label_key(kind), kind)].append(label)
    chosen: dict[str, list[str]] = defaultdict(list)
    signals, passed, written = {}, [], without_vessel(events)
    for kind, labels in kinds.items():
        rows = export.take(export.rows_with({events: [kind]}))
        has_amounts = any(rows.labels(amounts)) if amounts else all(map(amounts_in, labels))
        name, entry = slug(kind) or "event", Entry(column=amounts or written)
        if names.induction(kind):
            name, entry = "induced", {"event": "switch"}
        elif names.inoculation(kind):
            continue
        elif not has_amounts:
            passed.append(labels[0])
            continue
        elif names.withdrawal(kind):
            name, entry["event"] = "withdrawn", "withdrawal"
        elif is_rate(unit := _unit(rows, amounts, labels[0])):
            name = "feed" if "feed" in kind.casefold() else name
        elif unit and not is_amount(unit):
            text = f"What was the level, in {unit}, before the first {labels[0]!r} in {export.source}?"
            entry |= {"event": "switch", "before": Question("level-before", text)}
        elif names.bolus(kind) or "feed" in kind.casefold():
            entry["event"] = "bolus"
        else:
            text = f"Is {labels[0]!r} in {export.source} something added, something taken out, or a new level?"
            entry["event"] = Question("which-event", text, ("bolus", "withdrawal", "switch"))
        chosen[name].append(kind)
        signals[name] = entry | {"only": {written: one_or_list(chosen[name])}}
    text = f"{export.source}: the events {listed(passed)} have no amount, and were left out of the map."
    return signals, [Note("events-left-out", text, "check")] if passed else []


def _unit(rows: Export, amounts: str | None, label: str) -> str:
    if amounts is None:
        return amounts_in(label)[0][1]
    units = unit_column(rows)
    return rows.unit(amounts) or (rows.labels(units)[0] if units else "")

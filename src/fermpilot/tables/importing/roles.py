"""The likely part of each column of a batches table, told by its name, its unit and how a map read it."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fermpilot.tables.columns import role_of, unit_of
from fermpilot.tables.importing import names
from fermpilot.tables.units import is_amount, is_rate

# The likeliest first. Each is a whole word of a signal's name.
_BIOMASS = ("biomass", "cdw|dcw|cdm|dry|wcw|btm", "vcd|cells?", "od")
_SUBSTRATE = ("substrate", "glucose|glc|gluc|sugar", "glycerol|methanol|sucrose|lactose|xylose")
_PRODUCT = ("product|titer|titre", "protein|igg|mab|activity")
_BYPRODUCTS = ("acetate|acetic|lactate|lac|lactic|ethanol|formate|ammonia|ammonium|nh4",)
_FEED = ("feed", "|".join(_SUBSTRATE), "pump|subs|inducer")
_MOST_BYPRODUCTS, _MOST_CATEGORIES = 3, 24


def roles_of(table: pd.DataFrame, events: Mapping[str, str] | None = None) -> dict[str, Any]:
    """As the arguments of `analyze`, which but for `feed_concentration` are those of `identify` too.

    The table has the columns batch and time_h. `events` are those of the import that made it, if one did.
    """
    columns = [name for name in table.columns.drop("time_h") if not role_of(name, unit_of(table, name))]
    units = {name: unit_of(table, name) for name in columns if table[name].dtype.kind in "if" and table[name].count()}
    events = _events(units) if events is None else {name: kind for name, kind in events.items() if name in units}
    fixed = [name for name in columns if table.groupby("batch")[name].nunique().max() == 1]
    signals = [name for name in units if name not in events]
    feeds = _named([name for name in signals if is_rate(units[name])], _FEED)
    feeds = feeds or _named([name for name in signals if not units[name]], ("^feed$", "feed"))[:1]
    levels = [name for name in signals if name not in feeds and not is_rate(units[name])]
    assays = [name for name in levels if name not in fixed and not is_amount(units[name])]
    assays = [name for name in assays if name not in _named(assays, ("feed|pump|cum",))]
    boluses, switches, withdrawals = (
        [name for name in events if events[name] == kind] for kind in ("bolus", "switch", "withdrawal")
    )
    most = min(table["batch"].nunique() - 1, _MOST_CATEGORIES)
    texts = [name for name in fixed if name not in units and table[name].notna().all()]
    strains = [name for name in texts if 1 < table[name].nunique() <= most]
    roles: dict[str, Any] = {"inputs": feeds, "boluses": boluses, "conditions": switches + strains}
    roles["byproducts"] = _named(assays, _BYPRODUCTS)[:_MOST_BYPRODUCTS]

    # A product goes by its own name, so it is the one concentration that is left.
    others = _named(assays, (*_BIOMASS, *_SUBSTRATE, *_BYPRODUCTS, "do|p?o2"))
    left = [name for name in assays if name not in others and re.search(r"(?i)/m?L$", units[name])]
    not_broth = _named(levels, ("feed|base|acid|sample|antifoam|total",))
    of_feed = [name for name in levels if name in fixed and names.feed(name) and "/" in units[name]]
    lone = {
        "output": _named(assays, _BIOMASS),
        "withdrawn": withdrawals,
        "substrate": _named(assays, _SUBSTRATE),
        "product": _named(assays, _PRODUCT) or (left if len(left) == 1 else []),
        "volume": [name for name in _named(levels, ("volume|vol",)) if name not in not_broth],
        "feed_concentration": of_feed if feeds or boluses else [],
    }
    for role, likely in lone.items():
        if spare := [name for name in likely if name not in (*roles.values(), *roles["byproducts"])]:
            roles[role] = spare[0]
    return roles


def _events(units: Mapping[str, str]) -> dict[str, str]:
    amounts = [name for name, unit in units.items() if is_amount(unit) and not names.total(name)]
    kinds = {"bolus": names.bolus, "withdrawal": names.withdrawal}
    return {name: kind for kind, is_named in kinds.items() for name in filter(is_named, amounts)}


def _named(signals: list[str], words: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(signal for word in words for signal in filter(names.word(word), signals)))

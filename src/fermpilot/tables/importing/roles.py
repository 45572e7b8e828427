"""The likely part of each imported signal, told by its name, its unit and how the map reads it."""

import re
from typing import Any

from fermpilot.tables.importing import names
from fermpilot.tables.importing.join import Imported
from fermpilot.tables.units import is_amount, is_rate

# The likeliest first. Each is a whole word of a signal's name.
_BIOMASS = ("biomass", "cdw|dcw|cdm|dry|wcw|btm", "vcd|cells?", "od")
_SUBSTRATE = ("substrate", "glucose|glc|gluc|sugar", "glycerol|methanol|sucrose|lactose|xylose")
_PRODUCT = ("product|titer|titre", "protein|igg|mab|activity")
_BYPRODUCTS = ("acetate|acetic|lactate|lac|lactic|ethanol|formate|ammonia|ammonium",)
_FEED = ("feed", "|".join(_SUBSTRATE), "pump|subs|inducer")
_MOST_BYPRODUCTS, _MOST_CATEGORIES = 3, 24


def likely_roles(imported: Imported) -> dict[str, Any]:
    """As the arguments of `analyze`, which but for `feed_concentration` are those of `identify` too."""
    table, units, events = imported.batches, imported.units, imported.events
    fixed = [name for name in imported.runs.columns[1:] if name in units]
    rates = [name for name in units if is_rate(units[name]) and name not in (*events, *fixed)]
    levels = [name for name in units if name not in (*events, *rates)]
    stated = [name for name in _named(fixed, _FEED[:1]) if "/" in units[name] and not is_rate(units[name])]
    feeds = _named(rates, _FEED) or [name for name in levels if name.casefold() == "feed"]
    readings = [name for name in levels if name not in fixed and not is_amount(units[name])]
    assays = [name for name in readings if name not in _named(readings, ("feed|pump",))]
    volumes = [name for name in levels if name not in _named(levels, ("feed|base|acid|sample|antifoam|total",))]
    runs = imported.runs.drop(columns=["batch", *fixed]).dropna(axis=1)
    strains = [name for name in runs if 1 < runs[name].nunique() <= min(len(runs) - 1, _MOST_CATEGORIES)]

    def of_kind(event: str) -> list[str]:
        return [name for name in events if events[name] == event and table[name].notna().any()]

    lone = {
        "output": _named(assays, _BIOMASS),
        "withdrawn": of_kind("withdrawal"),
        "substrate": _named(assays, _SUBSTRATE),
        "product": _named(assays, _PRODUCT),
        "volume": _named(volumes, ("volume|vol",)),
        "feed_concentration": stated if feeds or of_kind("bolus") else [],
    }
    roles: dict[str, Any] = {"inputs": feeds, "boluses": of_kind("bolus"), "conditions": of_kind("switch") + strains}
    roles["byproducts"] = _named(assays, _BYPRODUCTS)[:_MOST_BYPRODUCTS]
    for role, likely in lone.items():
        if spare := [name for name in likely if name not in (*roles.values(), *roles["byproducts"])]:
            roles[role] = spare[0]
    # A product goes by its own name, so it is the one concentration that is left.
    left = [name for name in assays if re.search(r"/m?L$", units[name], re.IGNORECASE)]
    left = [name for name in left if name not in _named(left, (*_BIOMASS, *_SUBSTRATE, *_BYPRODUCTS, "do|p?o2"))]
    return ({"product": left[0]} if len(left) == 1 and left[0] not in roles.values() else {}) | roles


def _named(signals: list[str], words: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(signal for word in words for signal in filter(names.word(word), signals)))

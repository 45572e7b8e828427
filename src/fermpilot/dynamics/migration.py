"""A model of format 1, as format 2. Its balance is the present one without product, by-products or inducer."""

from typing import Any

_RENAMED = {
    "step_h": "step_h",
    "least_biomass": "least_biomass",
    "growth_rate": "max_growth",
    "saturation": "contois",
    "maintenance": "maintenance",
    "decay": "decay",
    "ageing": "ageing",
    "lag_h": "lag_h",
    "overflow": "waste",
    "inoculum": "first[biomass]",
    "first_pool": "first[substrate]",
    "inoculum_spread": "spread[biomass]",
    "biomass_drift": "drift[biomass]",
}
_STATES = {"pool": "substrate", "volume": "volume", "yield": "delivery", "vigour": "capacity", "loss": "death"}
_RENAMED |= {f"{old}_{part}": f"{part}[{new}]" for old, new in _STATES.items() for part in ("spread", "drift")}
_LISTS = {name: name for name in ("supply", "per_mass", "per_uptake", "intercept", "noise", "relative_noise")}
_LISTS |= {"dilution": "inflow", "usual": "usual_input", "per_work": "per_cell_hours"}
_FIRST_OFFSET = 8


def from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    new: dict[str, Any] = old | {"format_version": 2}
    record, columns = dict(new.pop("record")), old["columns"]
    conditions = [name for name, is_feed in zip(columns["inputs"], record.pop("feeds"), strict=True) if not is_feed]
    ranges = {columns["output"]: record.pop("output_range"), columns["substrate"]: record.pop("substrate_range")}
    widening = new.pop("widening")
    new |= {
        "columns": columns | {"conditions": conditions},
        "summary": record | {"reading_ranges": {name: span for name, span in ranges.items() if span}},
        "notes": [("", "info", text) for text in old["notes"]],
        "feed_effect": new.pop("evidence"),
        "inflation": dict.fromkeys(ranges.keys() - {None}, widening),
        "left_out": [
            (batch, columns["output"], "next" if is_next else "ahead", from_h, time_h, *values, 0.0, blind, None)
            for batch, from_h, time_h, is_next, *values, blind in old["left_out"]
        ],
    }
    return new | {"fitted": _balance(old["fitted"], record)} if old["structure"] == "mass_balance" else new


def _balance(fitted: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Forecasts came from the best parameters alone, and the alternatives served rehearsals."""
    p = fitted["parameters"]
    inputs, centres = int(p["input_count"]), int(p["centre_count"])
    features = ["time_h", *(f"input[{i}]" for i in range(1, inputs))]
    leads = [int(lead) for lead in p["lead"][: len(fitted["measured"])]]
    reads = [
        ("biomass", "substrate", "volume")[lead] if lead < 3 else f"offsets[{lead - _FIRST_OFFSET}]" for lead in leads
    ]
    signals = [state for read in reads if "[" in read for state in (read, read.replace("offsets", "gains"))]
    states = ["biomass", "cell_hours", "growth_rate", "uptake_rate", *_STATES.values(), *signals]
    size, hours = record["schedule"][-1][0] or 1.0, record["duration_h"]
    sizes = dict.fromkeys([*states, "product", "inducer", "byproducts[0]"], 1.0)
    # The former filter took the cell hours as known. Over a nudge this large their slope is 0, so this one does too.
    sizes["cell_hours"] = 1e30
    sizes |= {"biomass": size, "substrate": 0.005 * size, "death": 1 / hours}
    constants = {
        "first[volume]": 1.0,
        "critical_uptake": 1e3,
        "hunger": 1.0,
        "inducer_half": 1.0,
        "start_h": fitted["start_h"],
    }
    return {
        "reads": dict(zip(fitted["measured"], reads, strict=True)),
        "states": states,
        # The bump with no feature is the correction's bias.
        "bumps": [{}, *(dict(zip(features, zip(centre, p["inverse_width"]))) for centre in p["centres"][:centres])],  # noqa: B905
        "parameters": constants | {f"size[{state}]": value for state, value in sizes.items()},
        "members": [_member(p | other, reads, inputs, centres) for other in (p, *fitted["alternatives"])],
        "spare": len(fitted["alternatives"]),
    }


def _member(p: dict[str, Any], reads: list[str], inputs: int, centres: int) -> dict[str, Any]:
    parameters = {new: p[old] for old, new in _RENAMED.items()}
    parameters |= {"crowding": 1 / p["crowding"], "substrate_inhibition": 1 / p["inhibition"]}
    parameters |= {f"{new}[{i}]": value for old, new in _LISTS.items() for i, value in enumerate(p[old])}
    # The first input had no place among the features.
    for end in ("feature_low", "feature_high"):
        parameters |= {f"{end}[{i}]": value for i, value in enumerate([p[end][0], 0.0, *p[end][1:]])}
    for i, read in enumerate(reads):
        parameters[f"scale[{i}]"] = p["per_biomass"][i] + p["per_pool"][i] + p["per_volume"][i]
        if "[" in read:
            parameters |= {f"spread[{read}]": p["offset_spread"][i], f"drift[{read}]": p["offset_drift"][i]}
            parameters[f"spread[{read.replace('offsets', 'gains')}]"] = p["gain_spread"][i]
    correction, none = [-weight for weight in (p["correction_bias"], *p["weights"][:centres])], [0.0] * (1 + centres)
    weights = {"death": (correction, "on_loss"), "capacity": (none, "on_growth"), "delivery": (none, "on_yield")}
    return {
        "parameters": parameters,
        "weights": {name: [*own, *p[key][:inputs]] for name, (own, key) in weights.items()},
    }

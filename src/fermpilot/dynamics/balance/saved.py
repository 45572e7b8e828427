"""The balance as plain data. Everything goes by name, so that a new state or term needs no new format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from fermpilot.dynamics.balance.layout import DEVIATIONS, KERNEL_STATES, OFFSETS, PARAMETERS, STATE, slot
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.columns import MAX_SIGNALS
from fermpilot.errors import InputError
from fermpilot.tables.settings import Settings, validated


def _names(record: np.dtype, indices: Mapping[str, list[str]]) -> list[str]:
    names = []
    for field in (record.names or ())[:-1]:
        shape = record[field].shape
        names += [f"{field}[{index}]" for index in indices.get(field, range(shape[0]))] if shape else [field]
    return names


STATE_NAMES = _names(STATE, {})
PARAMETER_NAMES = _names(PARAMETERS, dict.fromkeys(("first", "spread", "drift", "size"), STATE_NAMES))
_READS = slot(PARAMETERS, "reads")
_ESSENTIAL = (
    "biomass",
    "substrate",
    "cell_hours",
    "volume",
    "growth_rate",
    "uptake_rate",
    "death",
    "capacity",
    "delivery",
)


class _Member(Settings):
    parameters: dict[str, float]
    weights: dict[str, list[float]]


class _Saved(Settings):
    reads: dict[str, str] = Field(min_length=1, max_length=PARAMETERS["reads"].shape[0])
    states: list[str]
    bumps: list[dict[str, tuple[float, float]]] = Field(max_length=1000)
    parameters: dict[str, float]
    members: list[_Member] = Field(min_length=1, max_length=1001)
    spare: int = Field(ge=0)


def _features(input_count: int) -> list[str]:
    return ["time_h", *(f"input[{i}]" for i in range(input_count)), *KERNEL_STATES]


def balance_to_dict(balance: Balance) -> dict[str, Any]:
    """What is not given is 0. A member's parameters stand over the shared ones."""
    vectors, features = balance.vectors.copy(), _features(balance.weights.shape[1] - len(balance.bumps))
    reads = vectors[0, _READS : _READS + len(balance.measured)].astype(int)
    vectors[:, _READS : _READS + len(reads)] = 0
    varies = (vectors != vectors[0]).any(axis=0)

    def named(vector: np.ndarray, which: np.ndarray) -> dict[str, float]:
        return {PARAMETER_NAMES[i]: float(vector[i]) for i in np.flatnonzero(which)}

    return {
        "reads": {name: STATE_NAMES[place] for name, place in zip(balance.measured, reads, strict=True)},
        "states": [STATE_NAMES[place] for place in balance.active],
        "bumps": [{features[d]: bump[:, d].tolist() for d in np.flatnonzero(bump[1])} for bump in balance.bumps],
        "parameters": named(vectors[0], ~varies & (vectors[0] != 0)),
        "members": [
            {
                "parameters": named(vector, varies),
                "weights": {name: row.tolist() for name, row in zip(DEVIATIONS, weights.T, strict=True) if row.any()},
            }
            for vector, weights in zip(vectors, balance.weights, strict=True)
        ],
        "spare": balance.spare,
    }


def balance_from_dict(data: object, input_count: int, source: str) -> Balance:
    """Compiled code checks no index, so every count and index is checked here."""
    saved, features = validated(_Saved, data, source), _features(input_count)

    def place(names: list[str] | tuple[str, ...], name: str) -> int:
        require(name in names, f"{name!r:.40} is unknown")
        return names.index(name)

    def require(holds: object, problem: str) -> None:
        if not holds:
            raise InputError(f"{source} is damaged: {problem}.")

    active = np.unique([place(STATE_NAMES, name) for name in saved.states])
    reads = [place(STATE_NAMES, name) for name in saved.reads.values()]
    require(set(_ESSENTIAL) <= set(saved.states), "a state is missing")
    require(
        set(reads) <= set(active) and reads[0] == 0 and max(reads) < OFFSETS + MAX_SIGNALS, "a reading has no state"
    )
    require(saved.spare < len(saved.members), "it has no member to forecast with")
    bumps = np.zeros((len(saved.bumps), 2, len(features)))
    for bump, shape in zip(bumps, saved.bumps, strict=True):
        for name, pair in shape.items():
            bump[:, place(features, name)] = pair
    vectors = np.zeros((len(saved.members), len(PARAMETER_NAMES)))
    weights = np.zeros((len(vectors), len(bumps) + input_count, len(DEVIATIONS)))
    for vector, own, member in zip(vectors, weights, saved.members, strict=True):
        for name, value in (saved.parameters | member.parameters).items():
            vector[place(PARAMETER_NAMES, name)] = value
        for name, values in member.weights.items():
            require(len(values) == len(own), "the weights do not match the bumps")
            own[:, place(DEVIATIONS, name)] = values
    vectors[:, _READS : _READS + len(reads)] = reads
    for name in ("step_h", "least_biomass", "max_growth", "first[biomass]", "supply[0]", "noise[0]", "scale[0]"):
        require((vectors[:, PARAMETER_NAMES.index(name)] > 0).all(), f"{name} must be positive")
    require(np.ptp(vectors[:, slot(PARAMETERS, "step_h")]) == 0, "its members have different steps")
    return Balance(tuple(saved.reads), active, bumps, vectors, weights, saved.spare)

"""Telling a controller what was logged: the one way for advice, simulations and the live loop."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, Protocol

Logged = Iterable[tuple[float, str, float]]  # time_h, name, value


class FeedLaw(Protocol):
    """Any controller. `step` returns an object with a `feed`."""

    def observe(self, time_h: float, *args: Any, **readings: Any) -> Any: ...
    def applied(self, time_h: float, *args: Any, **inputs: Any) -> Any: ...
    def step(self, time_h: float) -> Any: ...


def replay(controller: FeedLaw, inputs: Logged = (), signals: Logged = (), assays: Logged = ()) -> None:
    """Replicate readings count as their mean. A blank-corrected assay may dip below zero, and then counts as 0."""
    for time_h, name, value in inputs:
        controller.applied(time_h, **{name: value})
    for time_h, name, value in _averaged(signals):
        controller.observe(time_h, **{name: value})
    for time_h, name, value in _averaged(assays):
        controller.observe(time_h, **{name: max(value, 0.0)})


def _averaged(readings: Logged) -> Logged:
    replicates = defaultdict(list)
    for time_h, name, value in readings:
        replicates[time_h, name].append(value)
    return [(time_h, name, fmean(values)) for (time_h, name), values in replicates.items()]

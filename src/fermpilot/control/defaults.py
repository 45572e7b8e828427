"""Settings that a model's training batches suggest, for a user who has given none."""

from typing import TYPE_CHECKING

from fermpilot.dynamics.limits import checked_limits

if TYPE_CHECKING:
    from fermpilot.dynamics.model import Model

ROUND_INTERVALS_H = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0)
INTERVALS_PER_BATCH = 72
MOVES_ACROSS_RANGE = 5


def control_settings(
    model: "Model", feed_limits: tuple[float, float] | None, max_move: float | None, interval_h: float | None
) -> tuple[tuple[float, float], float, float]:
    """The same three, with each None filled in. The feed stays within the rates that the model has seen."""
    record = model.record
    if feed_limits is None:
        lowest, highest = record.input_ranges[model.columns.inputs[0]]
        feed_limits = (lowest if lowest < highest else 0.0, highest)
    lowest, highest = checked_limits(feed_limits)
    if interval_h is None:
        interval_h = min(ROUND_INTERVALS_H, key=lambda hours: abs(hours - record.duration_h / INTERVALS_PER_BATCH))
    return (lowest, highest), (highest - lowest) / MOVES_ACROSS_RANGE if max_move is None else max_move, interval_h

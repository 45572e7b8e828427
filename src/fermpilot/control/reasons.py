"""A move's reason, in words."""

from fermpilot.control.move import ActiveConstraint, Estimate
from fermpilot.control.settings import ControlSettings

_LIMITS: dict[ActiveConstraint, str] = {
    "minimum feed": "That is the minimum feed.",
    "maximum feed": "That is the maximum feed.",
    "largest move": "That is the largest move allowed.",
    "substrate": "The cells can't use more: extra feed would stay as substrate.",
    "reference": "The feed's effect is unproven, so the feed stays within a fifth of the reference schedule.",
    "no response": "It is held back while the assays fall short of their forecasts.",
    "no growth": "The assays show no growth from the feed already given, so none is added. Check the substrate.",
}


def situation(estimate: Estimate, setpoint: float | None) -> str:
    if setpoint is None:
        return f"The biomass is {estimate}, and the feed follows its schedule."
    side = "under" if estimate.high < setpoint else "over" if estimate.low > setpoint else "on"
    return f"The biomass is {estimate}, {side} its set point of {setpoint:.4g}."


def waiting(settings: ControlSettings, feed: float, before: float) -> str:
    until = f"The set point starts at {settings.control_start_h:g} h. Until then the feed"
    if feed < settings.feed_limits[0]:
        return f"{until} is off, as feeding has not begun."
    if settings.reference:
        return f"{until} follows its schedule, within the limits."
    return f"{until} stays as it is." if feed == before else f"{until} is brought within the limits."


def action(before: float, feed: float, limit: ActiveConstraint | None, cap_reason: str) -> str:
    old, new = f"{before:.4g}", f"{feed:.4g}"
    change = f"stays at {new}" if old == new else f"{'rises' if feed > before else 'falls'} from {old} to {new}"
    if limit == "cap":
        return f"The feed {change}. It is capped{': ' if cap_reason else ''}{cap_reason.rstrip('.')}."
    return f"The feed {change}." + (f" {_LIMITS[limit]}" if limit else "")


def outlook(time_h: float, forecast: float, target: float) -> str:
    return f"The plan gives {forecast:.4g} at {time_h:.4g} h, where {target:.4g} is wanted."

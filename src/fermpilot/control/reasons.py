"""A move's reason, in words."""

from fermpilot.control.move import ActiveConstraint, Estimate
from fermpilot.control.settings import ControlSettings

_LIMITS: dict[ActiveConstraint, str] = {
    "minimum feed": "That is the minimum feed.",
    "maximum feed": "That is the maximum feed.",
    "largest move": "That is the largest move allowed.",
    "reference": "The feed's effect is unproven, so the feed stays within a fifth of the reference schedule.",
    "substrate": "The cells may not use more: extra feed would stay as substrate.",
    "overflow": "More feed might overflow into by-products, which harm the cells.",
    "ceiling": "More feed might break a limit on an assay.",
    "untried": "Past batches have not borne more feed for their biomass.",
    "doubt": "It is not raised while bad news is in doubt.",
    "no response": "It is held back while the assays fall short of their forecasts.",
    "no growth": "The assays show no growth from the feed already given, so none is added. Check the substrate.",
}


def spoken(name: str) -> str:
    return "growth rate" if name == "growth_rate" else name


def situation(name: str, estimate: Estimate, setpoint: float | None) -> str:
    if setpoint is None:
        return f"The {spoken(name)} is {estimate}, and the feed follows its schedule."
    side = "under" if estimate.high < setpoint else "over" if estimate.low > setpoint else "on"
    return f"The {spoken(name)} is {estimate}, {side} its set point of {setpoint:.4g}."


def queried(value: float, expected: Estimate) -> str:
    ratio = value / max(expected.value, expected.high - expected.value)
    twofold = 0.4 < ratio < 0.6 or 1.7 < ratio < 2.4
    cause = "Was the dilution off by a factor of two?" if twofold else "Is it a typo or a bad reading?"
    return f"{value:g} is {ratio:.2g} times the expected {expected}. {cause}"


def copied(value: float, expected: Estimate) -> str:
    return f"{value:g} is exactly the assay before it, and {expected} was expected. Was it copied?"


def waiting(settings: ControlSettings, feed: float, before: float, dosed: bool) -> str:
    until = f"The set point starts at {settings.control_start_h:g} h. Until then the feed"
    if feed < settings.feed_limits[0]:
        return f"{until} is off, as feeding has not begun."
    if settings.reference:
        return f"{until} follows its schedule, within the limits."
    if dosed:
        return f"{until} is given as in past batches."
    return f"{until} stays as it is." if feed == before else f"{until} is brought within the limits."


def action(before: float | None, feed: float, limit: ActiveConstraint | None, cap_reason: str) -> str:
    """A bolus has no feed `before`."""
    if before is None:
        change = f"The bolus is {feed:.3g}."
    elif (old := f"{before:.4g}") == (new := f"{feed:.4g}"):
        change = f"The feed stays at {new}."
    else:
        change = f"The feed {'rises' if feed > before else 'falls'} from {old} to {new}."
    if limit == "cap":
        return f"{change} It is capped{': ' if cap_reason else ''}{cap_reason.rstrip('.')}."
    return f"{change} {_LIMITS[limit]}" if limit else change


def outlook(time_h: float, forecast: float, target: float) -> str:
    return f"The plan gives {forecast:.4g} at {time_h:.4g} h, where {target:.4g} is wanted."

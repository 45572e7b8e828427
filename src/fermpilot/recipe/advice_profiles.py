"""What a campaign's user should know when a study file has lost something that the first round had."""

import re

from fermpilot.recipe.study import Study
from fermpilot.tables.columns import name_key

SETPOINT_NAMES = ("biomass", "setpoint")


def profile_notes(study: Study) -> list[str]:
    if not study.profiles:
        knots = [name for name in study.space.names if re.fullmatch(r".+@[\d.]+h", name)]
        return [
            f"Columns such as {name} look like a profile's knots, but were taken as unrelated factors, and no "
            "schedules are written. Pass the campaign's study file with --study."
            for name in knots[:1]
        ]
    limited = {name for limit in study.limits for name in limit.weights}
    return [
        f"Nothing keeps the {profile.name} profile within the feed's reach. Pass --biomass-model, or the study file "
        "that design wrote with it."
        for profile in study.profiles
        if name_key(profile.name) in SETPOINT_NAMES and limited.isdisjoint(knot.name for knot in profile.factors)
    ]

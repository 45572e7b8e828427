"""What a campaign's user should know about the limits on its profiles."""

import re
from collections.abc import Iterator, Sequence

from fermpilot.notes import Note
from fermpilot.recipe.factors import Limit
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import name_key

SETPOINT_NAMES = ("biomass", "setpoint")


def limit_notes(study: StudySpec, met: Sequence[Limit]) -> Iterator[Note]:
    """On the limits that the best recipe stands at. Those that stand for the feed's reach can't be eased by editing."""
    for profile in study.profiles:
        knots = {knot.name for knot in profile.factors}
        if edges := [limit for limit in met if limit in study.limits and knots.issuperset(limit.weights)]:
            met = [limit for limit in met if limit not in edges]
            yield Note(
                "profile-at-limit",
                f"The best {profile.name} profile is at the edge of what is allowed: {'; '.join(map(str, edges))}. "
                "Limits from a biomass model are eased only by giving it wider feed limits, if the vessel allows them.",
            )
    for limit in met:
        yield Note("at-limit", f"The best recipe is at the limit {limit}, so easing that limit may do better still.")


def profile_notes(study: StudySpec) -> Iterator[Note]:
    """What the study has lost, or never had, of a campaign's description."""
    if not study.profiles and (knots := [name for name in study.space.names if re.fullmatch(r".+@[\d.]+h", name)]):
        text = f"Columns such as {knots[0]} look like a profile's knots, but were taken as unrelated factors, and no"
        yield Note("knots", f"{text} schedules are written. Pass the campaign's study file with --study.", "caution")
    limited = {name for limit in study.limits for name in limit.weights}
    for profile in study.profiles:
        if name_key(profile.name) in SETPOINT_NAMES and limited.isdisjoint(knot.name for knot in profile.factors):
            text = f"Nothing keeps the {profile.name} profile within the feed's reach. Pass --biomass-model, or"
            yield Note("reach-unknown", f"{text} the study file that design wrote with it.", "caution")

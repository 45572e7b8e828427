"""Take a fermentation from its first flasks to a controlled fermenter."""

from typing import TYPE_CHECKING

from fermpilot._lazy import lazy_exports
from fermpilot._version import __version__ as __version__
from fermpilot.errors import InputError

if TYPE_CHECKING:
    from fermpilot.analysis.analyze import analyze
    from fermpilot.control.controller import Controller
    from fermpilot.dynamics.identification import identify
    from fermpilot.dynamics.model import load_model
    from fermpilot.planning.plan import optimize_feed
    from fermpilot.recipe.factors import Component, Factor, Limit, Response
    from fermpilot.recipe.plate import Plate
    from fermpilot.recipe.profile import Profile
    from fermpilot.recipe.ruled_out import RuledOut
    from fermpilot.recipe.study import Study
    from fermpilot.recipe.uniform import uniform_design
    from fermpilot.tables.reading.reader import read_table

__all__ = [
    "Component",
    "Controller",
    "Factor",
    "InputError",
    "Limit",
    "Plate",
    "Profile",
    "Response",
    "RuledOut",
    "Study",
    "analyze",
    "identify",
    "load_model",
    "optimize_feed",
    "read_table",
    "uniform_design",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Component": ".recipe.factors",
        "Controller": ".control.controller",
        "Factor": ".recipe.factors",
        "Limit": ".recipe.factors",
        "Plate": ".recipe.plate",
        "Profile": ".recipe.profile",
        "Response": ".recipe.factors",
        "RuledOut": ".recipe.ruled_out",
        "Study": ".recipe.study",
        "analyze": ".analysis.analyze",
        "identify": ".dynamics.identification",
        "load_model": ".dynamics.model",
        "optimize_feed": ".planning.plan",
        "read_table": ".tables.reading.reader",
        "uniform_design": ".recipe.uniform",
    },
)


def __dir__() -> list[str]:
    return __all__

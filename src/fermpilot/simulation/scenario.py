"""Former home of `simulation.plant`, until its importers have moved."""

from fermpilot.simulation.plant import Sampling

__all__ = ["Sampling"]

"""Regressors that take and return arrays, and work in scikit-learn's pipelines and cross-validation."""

from typing import TYPE_CHECKING

from fermpilot._lazy import lazy_exports

if TYPE_CHECKING:
    from fermpilot.models.gaussian_process import GaussianProcess
    from fermpilot.models.lssvm import LSSVM
    from fermpilot.models.network import Network
    from fermpilot.models.quadratic import Quadratic

__all__ = ["LSSVM", "GaussianProcess", "Network", "Quadratic"]

__getattr__ = lazy_exports(
    __name__,
    {"GaussianProcess": ".gaussian_process", "LSSVM": ".lssvm", "Network": ".network", "Quadratic": ".quadratic"},
)


def __dir__() -> list[str]:
    return __all__

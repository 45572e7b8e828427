"""Regressors that take and return arrays, and work in scikit-learn's pipelines and cross-validation."""

from typing import TYPE_CHECKING

from fermpilot._lazy import lazy_exports

if TYPE_CHECKING:
    from fermpilot.models.gp.regressor import GaussianProcess
    from fermpilot.models.lssvm.regressor import LSSVM
    from fermpilot.models.network.regressor import Network
    from fermpilot.models.quadratic.regressor import Quadratic

__all__ = ["LSSVM", "GaussianProcess", "Network", "Quadratic"]

__getattr__ = lazy_exports(
    __name__,
    {
        "GaussianProcess": ".gp.regressor",
        "LSSVM": ".lssvm.regressor",
        "Network": ".network.regressor",
        "Quadratic": ".quadratic.regressor",
    },
)


def __dir__() -> list[str]:
    return __all__

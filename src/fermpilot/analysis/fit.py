"""The balance as an analysis needs it: quick to leave its kinetics where the assays do."""

import numpy as np

from fermpilot._picks import evenly_picked
from fermpilot.dynamics.balance.layout import PARAMETERS, STATE, slot
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.fitting.posterior import ensemble, fit_members
from fermpilot.dynamics.fitting.priors import culture_priors
from fermpilot.dynamics.fitting.unknowns import Unknowns

_MOST_FITTED = 12  # batches: more would hardly change the model, and each batch is smoothed by its own assays
_DRIFT_SHARES = {"biomass": 0.25, "volume": 0.25, "death": 1.0}  # of what a forecast expects
_DRIFT_WIDTH = 1.5  # the SD of the logarithms of these


def fit_balance(training: Training, seed: int) -> Balance:
    unknowns = culture_priors(training)
    _drift_in_rates(unknowns)
    _doubt_lag(unknowns)
    some = evenly_picked(len(training.batches), _MOST_FITTED)
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
        return ensemble(fit_members(unknowns, training.only(some), np.random.default_rng(seed)))


def _doubt_lag(unknowns: Unknowns) -> None:
    """A lag that the assays don't show would lower the first rates, and raise the next ones to make up for it."""
    lag = slot(PARAMETERS, "lag_h")
    unknowns.parameters = [
        each._replace(centre=each.centre / 10) if each.slot == lag else each for each in unknowns.parameters
    ]


def _drift_in_rates(unknowns: Unknowns) -> None:
    """What the kinetics miss is a rate that wanders as far as the assays ask, and hardly cells that just appear."""
    shares = {slot(PARAMETERS, "drift", slot(STATE, name)): share for name, share in _DRIFT_SHARES.items()}
    unknowns.scales = [
        each._replace(centre=each.centre * shares[each.slot], width=_DRIFT_WIDTH) if each.slot in shares else each
        for each in unknowns.scales
    ]

"""The simulated lysozyme fermenter as a lab that is after the product would run it."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.batch import Series
from fermpilot.simulation.plants import LYSOZYME

UNITS = {"feed": "10 mL/h", "biomass": "g/L", "substrate": "g/L", "titer": "kU/L", "volume": "L"}
_ASSAY_EVERY_H = 6
_RELATIVE_SDS, _FLOORS = np.array([0.05, 0.05, 0.05, 0.01]), np.array([0.1, 0.05, 0.3, 0])


def usual_schedule() -> pd.DataFrame:
    return pd.DataFrame({"time_h": LYSOZYME.times, "feed": LYSOZYME.along(LYSOZYME.control.reference)})


def run_batch(schedule: pd.DataFrame, name: str, seed: int) -> pd.DataFrame:
    """A fresh simulated lysozyme batch of 72 h under this schedule, assayed every 6 h."""
    rng, times = np.random.default_rng(seed), LYSOZYME.times
    feeds = Series(schedule["time_h"].to_numpy(), schedule["feed"].to_numpy()).held(times)
    states = LYSOZYME.run(feeds, *LYSOZYME.draw(rng))
    assays = np.maximum(states + (_RELATIVE_SDS * states + _FLOORS) * rng.normal(size=states.shape), 0)
    assays[times % _ASSAY_EVERY_H > 0] = np.nan
    columns = dict(zip(UNITS, np.column_stack([feeds, assays]).T.round(3), strict=True))
    return pd.DataFrame({"batch": name, "time_h": times} | columns)


def past_batches(count: int, seed: int) -> pd.DataFrame:
    """Simulated lysozyme batches: one on the usual feed, and the others on half to twice as much at different times."""
    rng, usual, tables = np.random.default_rng(seed), usual_schedule(), []
    for number in range(count):
        factors = 2 ** np.interp(
            usual["time_h"], np.linspace(0, LYSOZYME.hours, 3), rng.uniform(-1, 1, 3) * (number > 0)
        )
        tables.append(run_batch(usual.assign(feed=factors * usual["feed"]), f"B{number + 1}", int(rng.integers(2**32))))
    table = pd.concat(tables, ignore_index=True)
    table.attrs["units"] = dict(UNITS)
    return table

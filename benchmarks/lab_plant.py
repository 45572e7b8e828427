"""A simulated induced E. coli process, recorded as a lab would. It has much that the mass balance lacks.

It has a lag phase, acetate overflow, a temperature optimum, and induction that lowers the yield and then lyses
cells. Loggers write every few minutes, and assays come at odd times in working hours.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.integrate import odeint

HOURS, FEED_FROM_H, INDUCED_H = 48, 10, 28


def _rates(state, time_h, feed, booster, temperature, traits):
    biomass, glucose, acetate, volume, _, _ = np.maximum(state, 0)
    speed, growth_yield, lysis = traits
    warmth = np.exp(-(((temperature - 37) / 11) ** 2))
    induced = 1 / (1 + np.exp(-(time_h - INDUCED_H) * 2))
    uptake = 0.8 * speed * warmth * glucose / (0.1 + glucose) / (1 + acetate / 12) * time_h**2 / (2 + time_h**2)
    spilled = 0.4 * max(uptake - 0.55, 0)
    reused = 0.05 * acetate / (0.3 + acetate) / (1 + glucose)
    growth = growth_yield * (1 - 0.3 * induced) * (uptake - spilled + 0.5 * reused) - 0.012 * warmth**2
    dilution = (feed + booster) / 1000 / volume
    return (
        (growth - 0.002 * lysis * max(time_h - INDUCED_H, 0) - dilution) * biomass,
        (0.5 * feed + 0.2 * booster) / volume - uptake * biomass - dilution * glucose,
        (0.6 * spilled - reused) * biomass - dilution * acetate,
        dilution * volume,
        (max(growth, 0) + 0.5 * spilled) * biomass * volume,  # base
        (uptake - 1.2 * growth - 0.6 * spilled) * biomass * volume,  # carbon dioxide
    )


def lab_batches(count, seed, log_every_min=10, excitation=0.4, assay_error=0.03, further_inputs=False, feed=None):
    """`true` is the biomass without error. `feed` is a table of time_h and feed that replaces the drawn feeds."""
    rng = np.random.default_rng(seed)
    tables = [_batch(rng, log_every_min, excitation, assay_error, further_inputs, feed) for _ in range(count)]
    return pd.concat([table.assign(batch=f"R{i + 1}") for i, table in enumerate(tables)], ignore_index=True)


def _batch(rng, log_every_min, excitation, assay_error, further_inputs, schedule):
    hours = np.arange(HOURS + 1.0)

    def steps(length):
        return np.repeat(rng.uniform(-1, 1, len(hours)), length)[: len(hours)]

    feed = (
        np.interp(hours, [FEED_FROM_H, 24, HOURS], [8, 22, 24]) * (1 + excitation * steps(5)) * (hours >= FEED_FROM_H)
    )
    if schedule is not None:
        feed = np.append(0.0, schedule.feed)[np.searchsorted(schedule.time_h, hours, "right")]
    booster = further_inputs * 20 * np.maximum(steps(8), 0) * (hours >= 16)
    temperature = 34 + further_inputs * 5 * steps(16)
    drawn = np.cumsum(np.append(0, rng.uniform(1, 3, 40))).round(2)
    drawn = drawn[(drawn <= HOURS) & ((drawn + 4) % 24 < 15)]
    logged = np.arange(0, HOURS * 60 + 1, log_every_min) / 60
    times = np.unique(np.concatenate([hours, logged, drawn]).round(6))
    traits = np.exp(rng.normal(size=3) * [0.06, 0.05, 0.25]) * [1, 0.48, 1]
    states = [np.array([0.4 * np.exp(0.15 * rng.normal()), 12, 0, 2 * np.exp(0.02 * rng.normal()), 0, 0])]
    for hour, (start, end) in enumerate(pairwise(hours)):
        inputs = (feed[hour], booster[hour], temperature[hour], traits)
        states += list(odeint(_rates, states[-1], times[(times >= start) & (times <= end)], inputs, mxstep=9999)[1:])
    biomass, glucose, _, volume, base, exhaled = np.array(states).T
    assayed, online, hour = np.isin(times, drawn), np.isin(times, logged.round(6)), times.astype(int)

    def read(values, when, relative, absolute):
        noise = np.hypot(relative * values, absolute) * rng.normal(size=len(times))
        return np.where(when, np.maximum(values + noise, 0), np.nan)

    return pd.DataFrame(
        {
            "time_h": times,
            "feed": feed[hour],
            "booster": booster[hour],
            "temperature": temperature[hour],
            "biomass": read(biomass, assayed, assay_error, 0.03),
            "glucose": read(glucose, assayed, 0.05, 0.05),
            "volume": read(volume, online, 0, 0.005),
            "probe": read(rng.normal(2, 0.06) * biomass / (1 + biomass / 300), online, 0.02, 0.05),
            "co2": read(0.04 + 0.3 * np.gradient(exhaled, times), online, 0.03, 0.01),
            "base": read(rng.normal(1, 0.03) * base, online, 0, 0.05),
            "room_temperature": read(21 + np.sin(times / 4 + rng.uniform(0, 7)), online, 0, 0.1),
            "true": biomass,
        }
    )

"""What is believed of the mass balance's parameters before the fit, scaled from the batches so that units drop out."""

from collections.abc import Sequence

import numpy as np

from fermpilot.dynamics.balance_layout import BIOMASS, PARAMETERS, POOL, VOLUME, position
from fermpilot.dynamics.batches import Batch, Columns
from fermpilot.dynamics.record import Record
from fermpilot.dynamics.scoring import Prior


def balance_priors(batches: Sequence[Batch], columns: Columns, record: Record) -> tuple[np.ndarray, list[Prior]]:
    """The fixed parameters as a vector, and the priors of the free ones. Signals and the correction come later."""
    hours = record.duration_h - record.start_h
    size = float(np.median([np.quantile(batch.assays.values, 0.9) for batch in batches]))
    size = max(size, 0.05 * float(np.quantile(np.concatenate([batch.assays.values for batch in batches]), 0.9)))
    inoculum = _inoculum(batches, record, size)
    vector = np.zeros(1, PARAMETERS).view(float)
    p = vector.view(PARAMETERS)[0]
    p["step_h"], p["input_count"], p["least_biomass"] = record.step_h, len(columns.inputs), 1e-3 * inoculum
    p["lead"][0], p["per_biomass"][0] = BIOMASS, 1.0
    kinetics = {
        "inoculum": (inoculum, 1.0),
        "first_pool": (0.2 * size, 1.2),
        "growth_rate": (24 / hours, 0.6),
        "saturation": (0.05, 1.2),
        "maintenance": (0.7 / hours, 1.2),
        "decay": (0.3 / hours, 1.2),
        "crowding": (9 * size, 1.2),
        "ageing": (0.3 / (size * hours**2), 1.5),
        "overflow": (30 / (size * hours), 1.2),  # unless the batches show otherwise, a flood is not all stored
        "lag_h": (0.025 * hours, 1.5),
        "inhibition": (20 * size, 1.1),
    }
    noises = {
        "inoculum_spread": (0.2, 0.8),
        "pool_spread": (0.1, 0.8),
        "yield_spread": (0.07, 0.8),
        "vigour_spread": (0.07, 0.8),
        "loss_spread": (0.15 / hours, 1.0),
        "biomass_drift": (0.02 / hours**0.5, 1.5),
        "yield_drift": (0.04 / hours**0.5, 1.2),
        "vigour_drift": (0.07 / hours**0.5, 1.2),
        "loss_drift": (0.15 / hours**1.5, 1.5),
        "usual_error": (0.06 * size, 1.5),
        "noise": (0.005 * size, 1.5),
        "relative_noise": (0.01, 1.5),
    }
    priors = [Prior(position(name), centre, sd) for name, (centre, sd) in kinetics.items()]
    priors += [Prior(position(name), centre, sd, is_noise=True) for name, (centre, sd) in noises.items()]
    inputs = np.concatenate([_inputs(batch, record) for batch in batches])
    totals = inputs.sum(axis=0) * record.step_h / len(batches)
    for i, is_feed in enumerate(record.feeds):
        if is_feed and (i == 0 or totals[i] > 0):
            total = totals[i] or hours
            priors.append(Prior(position("supply", i), 2 * size / (total * sum(record.feeds)), 1.2))
            if columns.volume is None:
                # A feed can make several times the broth's biomass in its own volume, or it would be no use.
                priors.append(Prior(position("dilution", i), 0.15 / size, 0.7, per=position("supply", i)))
        elif (spread := inputs[:, i].std()) > 1e-9 * np.abs(inputs[:, i]).max():
            p["usual"][i] = inputs[:, i].mean()
            effects = {"on_growth": 0.2, "on_yield": 0.1, "on_loss": 0.3 / hours}
            priors += [Prior(position(name, i), 0.0, sd / spread, signed=True) for name, sd in effects.items()]
    if columns.substrate is not None and record.substrate_range is not None:
        channel, most = columns.measured.index(columns.substrate), max(record.substrate_range[1], 1e-30)
        p["lead"][channel] = POOL
        priors += [
            Prior(position("per_pool", channel), most / (0.4 * size), 1.2),
            Prior(position("noise", channel), 0.02 * most, 1.0, is_noise=True),
            Prior(position("relative_noise", channel), 0.05, 1.0, is_noise=True),
            Prior(position("pool_drift"), 0.03 * hours**0.5, 1.0, is_noise=True),
        ]
    if columns.volume is not None:
        _fit_volume(p, batches, columns.volume, columns.measured.index(columns.volume), record)
    return vector, priors


def _inputs(batch: Batch, record: Record) -> np.ndarray:
    return batch.mean_inputs(np.arange(record.start_h, batch.assays.times[-1] + record.step_h, record.step_h))


def _inoculum(batches: Sequence[Batch], record: Record, size: float) -> float:
    """The earliest assays, traced back to the start at a moderate growth rate."""
    firsts = np.array([(batch.assays.times[0] - record.start_h, batch.assays.values[0]) for batch in batches])
    delays, values = firsts[firsts[:, 0] <= np.median(firsts[:, 0])].T
    return max(float(np.median(values * np.exp(-8 * delays / (record.duration_h - record.start_h)))), 1e-4 * size)


def _fit_volume(p: np.void, batches: Sequence[Batch], name: str, channel: int, record: Record) -> None:
    """Each feed's share in the logged volume, by regression. Sampling, base and evaporation are left as drift."""
    from scipy.optimize import nnls

    added, changes, spans, firsts, jitter = [], [], [], [], []
    logged = [batch for batch in batches if len(batch.readings[name].times)]
    for batch in logged:
        times, volumes = batch.readings[name]
        kept = np.unique(np.linspace(0, len(times) - 1, 13).round().astype(int))
        edges = np.append(record.start_h, times[kept])
        amounts = batch.mean_inputs(edges) * np.diff(edges)[:, None] * record.feeds
        added.append(amounts[1:])
        changes.append(np.diff(volumes[kept]))
        spans.append(np.diff(times[kept]))
        firsts.append((volumes[0], *amounts[0]))
        jitter.append(np.abs(np.diff(volumes, 2)))
    amounts, change, span = np.concatenate(added), np.concatenate(changes), np.concatenate(spans)
    scales = np.where(amounts.any(axis=0), amounts.max(axis=0, initial=0), 1.0)
    per_amount = nnls(amounts / scales, change)[0] / scales if len(change) else 0 * scales
    first = np.array(firsts)
    initial = np.maximum(first[:, 0] - first[:, 1:] @ per_amount, 0.1 * first[:, 0])
    usual = float(np.median(initial)) or 1.0
    unexplained = np.sum((change - amounts @ per_amount) ** 2) / max(span.sum(), record.step_h)
    p["lead"][channel], p["per_volume"][channel] = VOLUME, usual
    p["dilution"][: len(per_amount)] = per_amount / usual
    p["volume_spread"] = max(np.std(initial) / usual, 0.02)
    p["volume_drift"] = max(np.sqrt(unexplained) / usual, 0.01 / record.duration_h**0.5)
    p["noise"][channel] = max(0.6 * np.median(np.concatenate([[0.0], *jitter])), 0.002 * usual)

"""The culture's equations. Nothing else knows them: derivatives are computed from these lines.

`p` is a record of PARAMETERS and `x` one of STATE, in which each deviation has been turned into its factor.
"""

from typing import Any

import numpy as np

from fermpilot._compiled import inlined
from fermpilot.dynamics.balance.layout import OFFSETS, SUBSTRATE, VOLUME
from fermpilot.dynamics.batches.columns import MAX_BYPRODUCTS, MAX_SIGNALS

_ROUNDING = 0.01  # of a corner


@inlined
def drawn(offer: float, capacity: float, half: float) -> float:
    """Monod uptake over a step, by what is left at its end: U = capacity (offer − U) / (half + offer − U).

    A pool may empty in minutes. This way it never gives more than it has, however long the step.
    """
    root = np.sqrt((offer - capacity) ** 2 + half * (half + 2.0 * (offer + capacity)))
    return 2.0 * offer * capacity / (offer + capacity + half + root)


@inlined
def excess(a: float, b: float, width: float) -> float:
    """max(a − b, 0), with its corner rounded. `width` is the square of the size of a and b there."""
    return (a - b + np.sqrt((a - b) ** 2 + 4.0 * _ROUNDING * width)) / 2


@inlined
def rates(p: Any, x: Any, inputs: np.ndarray, age_h: float, h: float, cells: float, rate: Any) -> float:
    """Each content's mean change per hour over a step of `h` hours, in which the biomass averages `cells`.

    `rate` also gets the inflow as its volume, and the specific rates. The outflow is returned.
    """
    supply = inflow = inducing = 0.0
    outflow = p.outflow
    for i in range(len(inputs)):
        given = max(inputs[i], 0.0)
        supply += p.supply[i] * given
        inflow += p.inflow[i] * given
        inducing += p.induction[i] * given
        outflow += p.withdrawal[i] * given
    toxin = 0.0
    for j in range(MAX_BYPRODUCTS):
        toxin += p.toxicity[j] * max(x.byproducts[j], 0.0)
    induced = max(x.inducer, 0.0) / (p.inducer_half + max(x.inducer, 0.0))

    # Uptake saturates, and slows in a crowded, young, poisoned or long induced culture.
    burden = 1.0 + p.burden * induced + p.fatigue * max(x.induced_hours, 0.0)
    burden *= (1.0 + toxin) * (1.0 + p.product_inhibition * max(x.product, 0.0))
    burden *= (1.0 + (p.crowding * x.biomass) ** 2) * (1.0 + (p.lag_h / age_h) ** 2)
    capacity = p.max_growth * x.capacity / (burden * (1.0 + p.substrate_inhibition * max(x.substrate, 0.0)))
    offer = max(x.substrate + x.delivery * supply * h / x.volume, 0.0)
    wasting = 1.0 + p.waste * x.biomass * h
    taken = drawn(offer, (capacity + p.maintenance) * cells * h, (p.contois * x.biomass + p.monod) * wasting)
    uptake, left = taken / (cells * h), (offer - taken) / wasting
    rate.substrate = (left - x.substrate) / h

    # What the cells can't respire overflows into by-products, which they take back when they have room.
    critical = p.critical_uptake * x.respiration / burden + p.maintenance
    overflow = excess(uptake, critical, min(uptake, critical) ** 2 / 2)
    room, reused = critical - uptake + overflow, 0.0
    for j in range(MAX_BYPRODUCTS):
        rate.byproducts[j] = 0.0
        if p.from_overflow[j] > 0.0:
            formed = x.formation * (p.from_overflow[j] * overflow + p.from_uptake[j] * uptake + p.from_cells[j])
            most = p.reuse[j] * p.from_overflow[j] * room * cells * h
            back = drawn(max(x.byproducts[j], 0.0) + formed * cells * h, most, p.reuse_half[j]) / h
            rate.byproducts[j] = formed * cells - back
            reused += back / (p.from_overflow[j] * cells)

    # Growth is what is left after maintenance. Cells die with age, of hunger and of their by-products.
    usable = max(uptake - overflow, 0.0) + overflow / (1.0 + p.overflow_cost) + reused / (1.0 + p.reuse_cost)
    growth = excess(usable, p.maintenance, usable * p.maintenance)
    unpaid = growth - usable + p.maintenance
    death = p.decay + p.ageing * x.cell_hours + p.starvation * unpaid + p.lethality * toxin
    death += p.osmotic_death * max(x.substrate, 0.0) + x.death
    net_growth = x.growth_yield * growth - min(max(death, -0.5 / p.step_h), 1.0 / p.step_h)

    # Production follows growth or only needs food. Substrate, by-products and age repress it. It may need an inducer.
    fed = usable / (p.hunger + usable) * (1.0 - unpaid / p.maintenance)
    production = p.growth_linked * growth + p.steady_production * fed
    production *= x.production * (p.uninduced + induced) / (1.0 + p.uninduced)
    production /= (1.0 + p.repression * left) * (1.0 + p.product_harm * toxin) * (1.0 + (p.instability * age_h) ** 4)
    rate.product = production * cells - x.product * _fading(
        x.degradation * (p.product_decay + p.proteolysis * cells), h
    )

    rate.biomass = net_growth * cells
    rate.inducer = inducing / x.volume - x.inducer * _fading(p.inducer_use * cells, h)
    rate.cell_hours = cells
    rate.volume, rate.induced_hours = inflow, x.induced_hours + induced * h
    rate.growth_rate, rate.uptake_rate, rate.production_rate = net_growth, uptake, production
    return outflow


@inlined
def _fading(constant: float, h: float) -> float:
    """A first-order loss's mean over a step, which never takes more than there is."""
    return constant / (1.0 + constant * h * (0.5 + constant * h / 2))


@inlined
def drift_scale(x: Any, slot: int) -> float:
    """What a state's drift is a share of."""
    if slot == SUBSTRATE:
        return x.uptake_rate * x.biomass
    return x.all[slot] if slot < VOLUME else 1.0


@inlined
def reading(p: Any, x: Any, channel: int) -> float:
    """What an assay or an online signal should read. A signal has an offset and a gain of this batch's own."""
    reads = int(p.reads[channel])
    if reads < OFFSETS:
        return p.scale[channel] * x.all[reads]
    per_cell = p.per_mass[channel] + p.per_uptake[channel] * x.uptake_rate
    value = p.scale[channel] * x.biomass + x.volume * (per_cell * x.biomass + p.per_cell_hours[channel] * x.cell_hours)
    return p.intercept[channel] + x.all[reads] + (1.0 + x.all[reads + MAX_SIGNALS]) * value

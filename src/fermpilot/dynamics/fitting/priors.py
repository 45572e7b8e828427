"""What is believed of a culture before the fit. Each prior is scaled by the batches' own sizes, so units drop out.

A pair is a prior's centre and the SD of its logarithm.
"""

from fermpilot.dynamics.balance.layout import STATE, slot
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.fitting.flows import stated_flows
from fermpilot.dynamics.fitting.kernel_priors import add_kernel
from fermpilot.dynamics.fitting.sizes import Sizes
from fermpilot.dynamics.fitting.unknowns import Unknowns


def culture_priors(training: Training) -> Unknowns:
    sizes, columns, summary = Sizes(training), training.columns, training.summary
    unknowns = Unknowns(len(columns.inputs))
    unknowns.fixed["start_h"], unknowns.fixed["step_h"], unknowns.fixed["size"] = summary.start_h, summary.step_h, 1.0
    for add in (_growth, _substrate, _product, _overflow, _inducer, _volume, add_kernel):
        add(unknowns, sizes)
    return unknowns


def _positive(unknowns: Unknowns, index: int = 0, **priors: tuple[float, float]) -> None:
    for name, (centre, sd) in priors.items():
        unknowns.positive(name, centre, sd, index)


def _channel(unknowns: Unknowns, name: str, state: int, size: float, relative: float = 0.03) -> int:
    """An error never falls below a share of the signal's `size`, or values near 0 would steer the whole fit."""
    channel = len(unknowns.measured)
    unknowns.measured.append(name)
    unknowns.fixed["reads"][channel], unknowns.fixed["scale"][channel] = state, 1.0
    unknowns.scale(0.4 * relative * size, 1.2, "noise", channel, (0.03 if channel == 0 else 0.3) * relative * size)
    unknowns.scale(relative, 1.2, "relative_noise", channel)
    return channel


def _deviation(unknowns: Unknowns, sizes: Sizes, name: str, spread: float, drift: float) -> None:
    """`drift` is over a whole batch."""
    unknowns.state(name, 1 / sizes.hours if name == "death" else 1.0, spread, drift / sizes.hours**0.5)


def _growth(unknowns: Unknowns, sizes: Sizes) -> None:
    size, hours, rate, columns = sizes.biomass, sizes.hours, sizes.growth_rate, sizes.training.columns
    _channel(unknowns, columns.output, slot(STATE, "biomass"), size, 0.02)
    unknowns.fixed["least_biomass"] = 1e-3 * sizes.inoculum
    unknowns.state("biomass", size, 0.15, 0.015 / hours**0.5)
    unknowns.state("cell_hours", size * hours)
    unknowns.state("growth_rate", rate)
    unknowns.state("uptake_rate", 0.1 * rate)
    _positive(unknowns, slot(STATE, "biomass"), first=(sizes.inoculum, 1.0))
    _positive(
        unknowns,
        max_growth=((2.0 if columns.byproducts else 1.4) * rate, 0.7),
        contois=(0.02, 1.5),
        monod=(0.002 * size, 2.2),
        maintenance=(0.5 / hours, 1.2),
        lag_h=(0.004 * hours, 1.8),
        crowding=(0.08 / size, 1.4),
        substrate_inhibition=(0.06 / size, 1.5),
        waste=(0.1 / (size * hours), 1.8),
        decay=(0.1 / hours, 1.5),
        ageing=(0.08 / (size * hours**2), 1.8),
        starvation=(0.2, 1.0),
        osmotic_death=(0.02 / (size * hours), 1.8),
    )
    _deviation(unknowns, sizes, "death", 0.1 / hours, 0.25 / hours)
    _deviation(unknowns, sizes, "capacity", 0.06, 0.08)
    _deviation(unknowns, sizes, "delivery", 0.03, 0.02)
    _deviation(unknowns, sizes, "growth_yield", 0.04, 0.04)


def _substrate(unknowns: Unknowns, sizes: Sizes) -> None:
    size, columns, place = sizes.biomass, sizes.training.columns, slot(STATE, "substrate")
    first = 0.15 * size, 1.5
    if columns.substrate:
        most = sizes.highest(columns.substrate)
        scale, sd = sizes.substrate_demand
        _positive(unknowns, _channel(unknowns, columns.substrate, place, 0.5 * most, 0.04), scale=(scale, sd))
        if (start := sizes.first(columns.substrate)) is not None:
            first = max(start, 0.01 * most) / scale, sd + 0.3
    unknowns.state("substrate", 0.005 * size, 0.12, 0.01 * sizes.hours**0.5 * bool(columns.substrate))
    _positive(unknowns, place, first=first)
    for i, total in sizes.fed.items():
        # A further feed may be anything, down to water.
        share, sd = (1.5, 1.2) if i == 0 else (0.5, 2.0)
        _positive(unknowns, i, supply=(share * size / (total * len(sizes.fed)), sd))


def _product(unknowns: Unknowns, sizes: Sizes) -> None:
    size, hours, name, place = sizes.biomass, sizes.hours, sizes.training.columns.product, slot(STATE, "product")
    unknowns.fixed["hunger"] = 1.0
    if name is None:
        return
    most = sizes.typical(name)
    _channel(unknowns, name, place, most)
    unknowns.state("product", most, 0.3, 0.03 / hours**0.5)
    unknowns.state("production_rate", most / (size * hours))
    _positive(unknowns, place, first=(max(sizes.first(name) or 0.0, 1e-3 * most), 1.0))
    _positive(
        unknowns,
        growth_linked=(0.5 * most / size, 1.8),
        steady_production=(2 * most / (size * hours), 1.8),
        hunger=(0.06 * sizes.growth_rate, 1.6),
        repression=(3 / size, 2.5),
        product_harm=(1.5, 1.3),
        product_decay=(0.12 / hours, 1.0),
        instability=(0.4 / hours, 0.8),
        proteolysis=(0.06 / (size * hours), 1.5),
        product_inhibition=(0.04 / most, 1.8),
    )
    _deviation(unknowns, sizes, "production", 0.1, 0.12)
    _deviation(unknowns, sizes, "degradation", 0.2, 0.2)


def _overflow(unknowns: Unknowns, sizes: Sizes) -> None:
    """With no by-product assayed there is a hidden one, counted in the biomass that its substrate could have made."""
    size, hours, names = sizes.biomass, sizes.hours, sizes.training.columns.byproducts
    _positive(
        unknowns,
        critical_uptake=((0.9 if names else 1.3) * sizes.growth_rate, 0.7),
        overflow_cost=(4.0, 0.8),
        reuse_cost=(1.0, 0.8),
        lethality=(0.08 / hours, 1.8),
    )
    _deviation(unknowns, sizes, "respiration", 0.06, 0.06)
    if not names:
        unknowns.state("byproducts", 0.1 * size)
        unknowns.fixed["from_overflow"][0], unknowns.fixed["reuse_half"][0] = 1.0, 0.003 * size
        _positive(unknowns, reuse=(0.4, 1.0), toxicity=(1.5 / size, 1.3))
        return
    _deviation(unknowns, sizes, "formation", 0.12, 0.15)
    for j, name in enumerate(names):
        most, place = sizes.highest(name), slot(STATE, "byproducts", j)
        _channel(unknowns, name, place, 0.5 * most, 0.04)
        unknowns.state("byproducts", 0.5 * most, 0.3, 0.08 / hours**0.5, j)
        _positive(unknowns, place, first=(max(sizes.first(name) or 0.0, 1e-3 * most), 1.0))
        _positive(
            unknowns,
            j,
            from_overflow=(most / (0.3 * size), 1.5),
            from_uptake=(0.03 * most / size, 2.2),
            from_cells=(0.05 * most / (size * hours), 2.2),
            reuse=(0.4, 0.9),
            reuse_half=(0.02 * most, 1.2),
            toxicity=(0.4 / most, 1.5),
        )


def _inducer(unknowns: Unknowns, sizes: Sizes) -> None:
    """Any of several feeds may carry an inducer, as may a condition that is switched on. Their usual total is 1."""
    unknowns.fixed["inducer_half"] = unknowns.fixed["uninduced"] = 1.0
    carriers = (sizes.fed if len(sizes.fed) > 1 else {}) | sizes.switched
    if not carriers:
        return
    unknowns.state("inducer", 0.1)
    unknowns.state("induced_hours", sizes.hours)
    for i, total in carriers.items():
        _positive(unknowns, i, induction=((0.1 if i == 0 else 1.0) / total, 2.0))
    _positive(
        unknowns,
        inducer_half=(0.1, 1.5),
        inducer_use=(1 / (sizes.biomass * sizes.hours), 2.0),
        uninduced=(0.2, 2.0),
        burden=(0.1, 1.5),
        fatigue=(0.4 / sizes.hours, 1.2),
    )


def _volume(unknowns: Unknowns, sizes: Sizes) -> None:
    columns, hours, place = sizes.training.columns, sizes.hours, slot(STATE, "volume")
    unknowns.fixed["first"][place] = 1.0
    # In shares of the starting volume: what is usual, unless the logged volume shows it, or better still the units.
    flows = {i: (0.25 / (total * len(sizes.fed)), 0.8) for i, total in sizes.fed.items()}
    flows |= {i: (0.12 / total, 0.8) for i, total in sizes.withdrawn.items()}
    if columns.volume is None:
        unknowns.state("volume", 1.0)
    else:
        usual, logged = sizes.starting_volume, sizes.flows()
        flows |= {i: (share, 0.7) for i, share in logged.items()}
        flows |= {i: (volume / usual, sd) for i, (volume, sd) in stated_flows(columns).items() if i in flows}
        unknowns.fixed["scale"][_channel(unknowns, columns.volume, place, usual, 0.005)] = usual
        unknowns.state("volume", 1.0, 0.03, 0.015 / hours**0.5)
        if logged:
            unknowns.signed("outflow", 0.0, 0.2 / hours)
    for i, prior in flows.items():
        unknowns.positive("inflow" if i in sizes.fed else "withdrawal", *prior, i)

"""Campaigns of 10 + 3 × 4 batches on the simulated lysozyme plant, beside feeds that were found from its equations.

Each campaign identifies its own model from nine earlier batches, and sees only each batch's enzyme. Its recommended
recipe is then scored on twenty batches that it never saw.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

import fermpilot as fp
from fermpilot.parallel import repeat
from fermpilot.simulation.campaign import LYSOZYME_KNOTS, Fermenter, harvest, lysozyme_study, run_campaign
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plants import LYSOZYME

SCORED = range(1000, 1020)
OPEN_LOOP_HOURS = (0, 8, 14, 20, 28, 42, 72)
KINDS = ("set point in reach", "set point, no model of reach", "constant feed")


def study_of(kind, model, seed):
    if kind == KINDS[0]:
        return lysozyme_study(model, seed)
    profile = fp.Profile("biomass", LYSOZYME_KNOTS) if kind == KINDS[1] else fp.Profile("feed", {0: (10, 55)})
    return fp.Study([profile], [fp.Response("enzyme")], seed=seed)


def campaigns(kinds, scored, seed):
    fermenter, found = Fermenter(LYSOZYME, fp.identify(LYSOZYME.batches(9, seed))), {}
    for kind in kinds:
        study = study_of(kind, fermenter.model, seed)
        best = run_campaign(study, fermenter).best()
        enzyme = np.mean([harvest(fermenter.run(study, best, each)) for each in scored])
        found[kind] = enzyme, best.enzyme_low[0] <= enzyme <= best.enzyme_high[0], study.profiles[0].schedule(best)
    return found


def open_loop(feeds, seeds, plant=LYSOZYME):
    return np.mean([harvest(closed_loop(plant.with_control(reference=feeds), None, seed)) for seed in seeds])


def from_the_equations(hours):
    """The best feed through these hours for the plant's nominal batch."""
    nominal = replace(
        LYSOZYME,
        parameters={name: (value, 0) for name, (value, _) in LYSOZYME.parameters.items()},
        start=tuple((value, 0) for value, _ in LYSOZYME.start),
    )
    best = minimize(
        lambda feeds: -open_loop(dict(zip(hours, feeds, strict=True)), [0], nominal),
        [40] * len(hours),
        bounds=[LYSOZYME.control.feed_limits] * len(hours),
        options={"eps": 0.05, "maxiter": 15},
    )
    return dict(zip(hours, best.x.round(1).tolist(), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first campaign's seed")
    parser.add_argument("--campaigns", type=int, default=8)
    parser.add_argument("--scored-from", type=int, default=SCORED[0], help="the first of the twenty scoring seeds")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    scored, seeds = range(given.scored_from, given.scored_from + 20), range(given.first, given.first + given.campaigns)
    print("Simulated lysozyme plant: enzyme (product × volume), mean of 20 batches")
    results = []
    for seed, found in zip(seeds, repeat(partial(campaigns, KINDS, scored), seeds, workers=given.workers), strict=True):
        results.append(found)
        print(f"  campaign {seed}:", *(f"{each[0]:.0f}" for each in found.values()), found[KINDS[0]][2], flush=True)
    for kind in KINDS:
        enzyme, held, _ = zip(*(found[kind] for found in results), strict=True)
        error = np.std(enzyme, ddof=1) / len(enzyme) ** 0.5
        print(
            f"Campaign over the {kind}: {np.mean(enzyme):.0f} ± {error:.0f} (SE), "
            f"{min(enzyme):.0f} to {max(enzyme):.0f}; its 95% interval held that in {sum(held)} of {len(held)}"
        )
    print(f"Reference feed: {open_loop(LYSOZYME.control.reference, scored):.0f}")
    for name, hours in (("constant", (0,)), ("open-loop", OPEN_LOOP_HOURS)):
        feeds = from_the_equations(hours)
        print(f"Best {name} feed, from the equations: {open_loop(feeds, scored):.0f} {feeds}")

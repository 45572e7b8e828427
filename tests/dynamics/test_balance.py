"""The equations, their integrator and their derivatives, against independent solutions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from fermpilot.dynamics.balance.layout import PARAMETERS
from fermpilot.dynamics.batches.roles import assign_columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.usable import checked_training
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.fitting.likelihood import Likelihood
from fermpilot.dynamics.fitting.priors import culture_priors
from fermpilot.dynamics.fitting.unknowns import Parameterisation


@pytest.fixture(scope="module")
def training(induced_batches, induced):
    columns = assign_columns(induced_batches, "biomass", ["feed"], volume="volume", **induced.arguments)
    return checked_training(read_batches(induced_batches, columns)[:2], columns, "")


@pytest.fixture(scope="module")
def layout(training):
    return Parameterisation(culture_priors(training))


def at(layout, theta=0.0, **values):
    balance = layout.balance(np.zeros((1, len(layout.scale_of_theta))) + theta, layout.prior_scales[None])
    for name, value in values.items():
        balance.vectors.view(PARAMETERS)[name] = value
    return replace(balance)


@pytest.mark.parametrize("feed", [0.0, 10.0, 60.0])
def test_the_steps_solve_the_documented_equations(layout, feed):
    balance, inputs = at(layout, step_h=0.05), np.array([feed, 1.0, 30.0])
    p = balance.parameters[0]
    inflow, supply, inducing = (p[name][:3] @ inputs for name in ("inflow", "supply", "induction"))
    m, made = p["maintenance"], p["from_overflow"][0]

    def soft(a, b, width):
        return (a - b + np.sqrt((a - b) ** 2 + 0.04 * width)) / 2

    def changes(t, state):
        x, s, product, inducer, hours, b, volume, induced_h = np.maximum(state, 0)
        toxin, induced = p["toxicity"][0] * b, inducer / (p["inducer_half"] + inducer)
        burden = 1 + p["burden"] * induced + p["fatigue"] * induced_h
        burden *= (1 + toxin) * (1 + p["product_inhibition"] * product)
        burden *= (1 + (p["crowding"] * x) ** 2) * (1 + (p["lag_h"] / t) ** 2)
        q = (p["max_growth"] / burden / (1 + p["substrate_inhibition"] * s) + m) * s
        q /= p["contois"] * x + p["monod"] + s
        critical = p["critical_uptake"] / burden + m
        overflow = soft(q, critical, min(q, critical) ** 2 / 2)
        reused = p["reuse"][0] * (critical - q + overflow) * b / (p["reuse_half"][0] + b)
        usable = q - overflow + overflow / (1 + p["overflow_cost"]) + reused / (1 + p["reuse_cost"])
        growth = soft(usable, m, usable * m)
        death = p["decay"] + p["ageing"] * hours + p["starvation"] * (growth - usable + m)
        death += p["lethality"] * toxin + p["osmotic_death"] * s
        fed = usable / (p["hunger"] + usable) * (usable - growth) / m
        production = p["growth_linked"] * growth + p["steady_production"] * fed
        production *= (p["uninduced"] + induced) / (1 + p["uninduced"])
        production /= (1 + p["repression"] * s) * (1 + p["product_harm"] * toxin) * (1 + (p["instability"] * t) ** 4)
        reactions = [
            (growth - death) * x,
            supply / volume - (q + p["waste"] * s) * x,
            production * x - (p["product_decay"] + p["proteolysis"] * x) * product,
            inducing / volume - p["inducer_use"] * x * inducer,
            x,
            (made * (overflow - reused) + p["from_uptake"][0] * q + p["from_cells"][0]) * x,
        ]
        return [*(reactions - inflow / volume * state[:6]), inflow, induced]

    first = balance.start()[0][0]
    exact = solve_ivp(changes, (1e-6, 30), [*first[:7], 0], "LSODA", rtol=1e-7, atol=1e-9).y[:7, -1]
    stepped = balance.simulate(0, first, *balance.steps(np.array([0.0, 30.0]), inputs[None]))[0][-1]
    assert stepped[:7] == pytest.approx(exact, rel=0.015, abs=1e-3)


def test_a_withdrawal_takes_volume_and_leaves_the_concentrations(layout):
    plain, drawing = at(layout), at(layout, outflow=0.5)
    ends = [
        each.simulate(0, each.start()[0][0], np.array([0, 0.5]), np.zeros((1, 3)))[0][-1] for each in (plain, drawing)
    ]
    assert ends[1][:6] == pytest.approx(ends[0][:6])
    assert ends[1][plain.place("volume")] == pytest.approx(0.75)


def test_the_fits_slopes_match_differences(layout, training):
    theta = 0.1 * np.random.default_rng(0).normal(size=len(layout.scale_of_theta))
    likelihood = Likelihood(layout, training)
    forecasts = likelihood.forecasts(at(layout, theta), False)
    errors, slopes = likelihood.errors(at(layout, theta), forecasts), np.hstack([each.by_theta for each in forecasts])
    for nudge, slope in zip(1e-6 * np.eye(len(theta)), slopes, strict=True):
        difference = (errors - likelihood.errors(at(layout, theta + nudge), forecasts)) / 1e-6
        assert slope == pytest.approx(difference, abs=1e-3 * np.abs(difference).max() + 1e-6)


def test_the_fit_scores_the_forecasts_that_the_filter_makes(layout, training):
    balance = at(layout)
    scored = Likelihood(layout, training).forecasts(balance, True)[0]
    timeline = training.timeline(training.batches[0], balance.measured, balance.step_h)
    known, made = Filter(balance, timeline.inputs[0]), []
    for row in known.follow(timeline):
        for name, value in list(zip(balance.measured, timeline.readings[row], strict=True))[::-1]:
            made.append(known.update(name, value)[1:3])
    assert np.transpose(made) == pytest.approx(np.array([scored.errors, scored.sds]), rel=1e-5, abs=1e-9)
    # The random terms account for all of the first forecasts' variance.
    assert np.sum(scored.by_noise**2, axis=0)[:5] == pytest.approx(scored.sds[:5] ** 2, rel=0.01)

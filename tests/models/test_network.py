import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.neural_network import MLPRegressor

from fermpilot.errors import InputError
from fermpilot.models.network.batch import Iterate, Networks, Objective
from fermpilot.models.network.regressor import Network
from fermpilot.models.network.training import ALGORITHMS, bfgs, line_search, one_step_secant, train

X = np.random.default_rng(0).random((10, 3))
Y = np.sin(3 * X[:, 0]) * X[:, 1]


def networks_of(*hidden, seed=0):
    return Networks.random(3, np.array(hidden), np.random.default_rng(seed))


def task_of(networks, X=X, y=Y):
    shares = np.random.default_rng(1).dirichlet(np.ones(len(y)), len(networks.units))
    return Objective(X, y, shares, networks.units)


def errors(networks):
    return np.mean((networks.predict(X) - Y) ** 2, axis=1)


class Bowl:
    """E = ½ θᵀAθ, on which the textbook behaviour of each algorithm is known."""

    A = np.diag([1.0, 2, 3, 5, 8]) + 0.3

    def take(self, rows):
        return self

    def at(self, parameters):
        return Iterate(parameters, np.sum(parameters @ self.A * parameters, axis=1) / 2, parameters @ self.A)


def path(algorithm, steps):
    positions, memory = [Bowl().at(np.ones((1, 5)))], {}
    for _ in range(steps):
        positions.append(ALGORITHMS[algorithm](Bowl(), positions[-1], memory))
    return np.vstack([position.parameters for position in positions])


def test_outputs_match_scikit_learn_with_the_same_weights():
    networks, theirs = networks_of(4), MLPRegressor(hidden_layer_sizes=(4,), activation="logistic").partial_fit(X, Y)
    w, b, v, c = np.split(networks.parameters[0], [12, 16, 20])
    theirs.coefs_, theirs.intercepts_ = [w.reshape(3, 4), v[:, None]], [b, c]
    assert networks.predict(X)[0] == pytest.approx(theirs.predict(X))


def test_the_gradient_matches_finite_differences_and_spares_unused_units():
    networks = networks_of(5, 3).take([1])
    objective = task_of(networks)
    numeric = approx_fprime(networks.parameters[0], lambda theta: objective.at(theta[None]).error[0])
    assert objective.at(networks.parameters).gradient[0] == pytest.approx(numeric, abs=1e-6)
    assert np.sum(numeric == 0) == 2 * 5


@pytest.mark.parametrize("rows", [10, 40])
def test_both_forms_of_the_damped_step_match_the_textbook_one(rows):
    rng, networks = np.random.default_rng(2), networks_of(4)
    objective, theta = task_of(networks, rng.random((rows, 3)), rng.random(rows)), networks.parameters[0]

    def residuals(theta):
        return np.sqrt(objective.shares[0]) * (
            Networks(theta[None], networks.units).predict(objective.X)[0] - objective.y
        )

    J = approx_fprime(theta, residuals)
    expected = -np.linalg.solve(J.T @ J + 0.01 * np.eye(len(theta)), J.T @ residuals(theta))
    assert objective.damped_step(theta[None], np.array([0.01]))[0] == pytest.approx(expected, abs=1e-5)


def test_the_line_search_meets_the_strong_wolfe_conditions():
    networks = networks_of(*[5] * 30)
    objective = task_of(networks)
    start = objective.at(networks.parameters)
    end = line_search(objective, start, -start.gradient, np.geomspace(0.01, 10, 30), flatness=0.2)
    assert (end.error < start.error).all()
    assert (np.abs(np.vecdot(end.gradient, start.gradient)) <= 0.2 * np.vecdot(start.gradient, start.gradient)).all()


@pytest.mark.parametrize("algorithm", ["fletcher-reeves", "polak-ribiere", "powell-beale", "bfgs", "one-step-secant"])
def test_with_exact_line_searches_a_bowl_of_five_dimensions_takes_five_steps(algorithm, monkeypatch):
    def exact(objective, start, direction, first, flatness):
        step = -np.vecdot(start.gradient, direction) / np.vecdot(direction @ Bowl.A, direction)
        return objective.at(start.parameters + step * direction)

    monkeypatch.setattr("fermpilot.models.network.training.line_search", exact)
    distances = np.linalg.norm(path(algorithm, 5), axis=1)
    assert distances[5] < 1e-9 < 1e-3 < distances[4]


def test_the_quasi_newton_directions_match_the_matrix_formula():
    g, s, y = np.random.default_rng(3).random((3, 1, 6))
    left = np.eye(6) - s.T @ y / (s @ y.T)
    expected = -g @ (left @ left.T + s.T @ s / (s @ y.T))
    assert bfgs(g, {"s": s, "y": y}) == pytest.approx(expected)
    assert one_step_secant(g, {"s": s, "y": y}) == pytest.approx(expected)


def test_the_descent_rules_follow_their_equations():
    plain, heavy, adaptive = (path(name, 2) for name in ("gradient-descent", "momentum", "adaptive-momentum"))
    first, slope = plain[1] - 1, plain[1] @ Bowl.A
    assert plain[2] == pytest.approx(np.linalg.matrix_power(np.eye(5) - 0.01 * Bowl.A, 2).sum(axis=1))
    assert heavy[2] - heavy[1] == pytest.approx(0.9 * first - 0.01 * slope)
    assert adaptive[2] - adaptive[1] == pytest.approx(0.9 * first - 0.0105 * slope)
    assert np.diff(path("resilient", 3)[:, 0]) == pytest.approx([-0.07, -0.084, -0.1008])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_learns_and_its_networks_do_not_affect_each_other(algorithm):
    start = networks_of(6, 3, 6, 5, 4)
    # At the paper's learning rate, the plain descents need thousands of epochs more.
    slow = {"gradient-descent": np.var(Y), "momentum": 0.9 * np.var(Y), "adaptive-momentum": 0.01, "resilient": 1e-4}
    assert np.median(errors(train(start, X, Y, algorithm, epochs=400))) < slow.get(algorithm, 2e-5)
    together, alone = (train(each, X, Y, algorithm, epochs=15, goal=1e-2) for each in (start, start.take([3])))
    assert together.parameters[3] == pytest.approx(alone.parameters[0])


def test_levenberg_marquardt_ends_where_scipy_can_gain_no_more():
    rng = np.random.default_rng(4)
    inputs = rng.random((60, 3))
    y = np.tanh(3 * inputs @ [1, -1, 0.5]) + rng.normal(0, 0.05, 60)
    trained = train(networks_of(1), inputs, y, epochs=200)
    objective = Objective(inputs, y, np.full((1, 60), 1 / 60), trained.units)
    polished = minimize(lambda theta: objective.at(theta[None]).error[0], trained.parameters[0])
    assert objective.at(trained.parameters).error[0] == pytest.approx(polished.fun, rel=1e-6)
    assert polished.fun < 0.06**2


def test_a_run_of_no_weight_is_not_seen():
    weights, spoilt = np.arange(10) > 0, np.r_[99, Y[1:]]
    assert train(networks_of(4), X, spoilt, weights=weights).parameters == pytest.approx(
        train(networks_of(4), X[1:], Y[1:]).parameters, abs=1e-6
    )


def test_the_search_covers_every_setting_and_prefers_one_that_learns():
    rng = np.random.default_rng(5)
    inputs, new = rng.random((30, 2)), rng.random((200, 2))

    def truth(x):
        return np.exp(-6 * np.sum((x - 0.4) ** 2, axis=1))

    model = Network().fit(inputs, truth(inputs) + rng.normal(0, 0.02, 30))
    assert set(zip(model.search_.algorithm, model.search_.hidden, strict=True)) == {
        (algorithm, hidden) for algorithm in ALGORITHMS for hidden in range(3, 13)
    }
    assert model.algorithm_ not in ("gradient-descent", "momentum")
    assert model.score(new, truth(new)) > 0.95
    low, high = model.interval(new)
    assert np.mean((low < truth(new)) & (truth(new) < high)) > 0.9
    assert np.median(high - low) < 0.4
    assert model.standard_error([[3, 3]]) > 10 * model.standard_error([[0.5, 0.5]])


def test_shifts_between_blocks_are_removed():
    x, blocks = np.tile(np.linspace(0, 1, 8), 2)[:, None], np.repeat([1, 2], 8)
    model = Network("levenberg-marquardt", 3).fit(x, x[:, 0] ** 2 + 500 * (blocks - 1), blocks=blocks)
    assert model.predict(x) == pytest.approx(x[:, 0] ** 2, abs=0.02)


@pytest.mark.parametrize("wrong", [{"algorithm": "adam"}, {"hidden": 0}, {"hidden": "7"}, {"members": 0.5}])
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InputError, match=repr(*wrong.values())):
        Network(**wrong).fit(X, Y)

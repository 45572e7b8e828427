"""fermpilot and its peers behind one interface: given the runs so far, suggest a round or recommend a recipe."""

import numpy as np
import pandas as pd

import fermpilot as fp


def unit_study(factors, seed):
    return fp.Study([fp.Factor(f"x{i}", 0, 1) for i in range(factors)], [fp.Response("y")], seed=seed)


class Fermpilot:
    def __init__(self, X, y, rounds, seed):
        study = unit_study(X.shape[1], seed)
        self.names = study.space.names
        table = pd.DataFrame(X, columns=self.names).assign(y=y)
        self.fit = study.fit(table if rounds is None else table.assign(round=rounds))

    def suggest(self, count):
        return self.fit.suggest(count)[self.names].to_numpy()

    def recommend(self):
        """The recipe, and the 95% interval for its true mean."""
        best = self.fit.best().iloc[0]
        return best[self.names].to_numpy(float), (best.y_low, best.y_high)


class Optuna:
    """Its GP sampler. It recommends its best trial, and gives no interval."""

    def __init__(self, X, y, rounds, seed):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.ranges = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(X.shape[1])}
        self.study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GPSampler(seed=seed + len(y)))
        for x, value in zip(X.tolist(), y.tolist(), strict=True):
            params = dict(zip(self.ranges, x, strict=True))
            self.study.add_trial(optuna.trial.create_trial(params=params, distributions=self.ranges, value=value))

    def suggest(self, count):
        return np.array([list(self.study.ask(self.ranges).params.values()) for _ in range(count)])

    def recommend(self):
        return np.array(list(self.study.best_params.values())), None


class BoTorch:
    """Its default GP, with qLogNEI. It recommends the maximum of the posterior mean."""

    def __init__(self, X, y, rounds, seed):
        import torch
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood

        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.X, self.bounds = torch.tensor(X), torch.tensor([[0.0], [1.0]]).double().repeat(1, X.shape[1])
        self.model = SingleTaskGP(self.X, torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model.likelihood, self.model))

    def suggest(self, count):
        from botorch.acquisition import qLogNoisyExpectedImprovement

        return self._maximise(qLogNoisyExpectedImprovement(self.model, self.X), count).numpy()

    def recommend(self):
        from botorch.acquisition import PosteriorMean

        x = self._maximise(PosteriorMean(self.model), 1)
        posterior = self.model.posterior(x)
        mean, reach = posterior.mean.item(), 1.96 * posterior.variance.item() ** 0.5
        return x[0].numpy(), (mean - reach, mean + reach)

    def _maximise(self, acquisition, count):
        from botorch.optim import optimize_acqf

        return optimize_acqf(acquisition, self.bounds, q=count, num_restarts=10, raw_samples=512)[0]


TOOLS = {"fermpilot": Fermpilot, "optuna": Optuna, "botorch": BoTorch}

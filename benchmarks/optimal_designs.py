"""D-optimal designs on ten constrained problems, beside pyoptex, which must be importable.

Both designs are scored here by det(XᵀX)^(1/p) of one model matrix. pyoptex searches a grid of `--levels` values of each
factor, from `--tries` starts.
"""

import argparse
import contextlib
import io
import time
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

import fermpilot as fp
from fermpilot.recipe.ruled_out import RuledOut


@dataclass
class Problem:
    """Numeric factors x0, x1, … run from −1 to 1. `limits` are (weights, high); `holes` are {factor: condition}."""

    name: str
    numeric: int
    terms: str
    runs: int
    limits: list = field(default_factory=list)
    holes: list = field(default_factory=list)
    categories: int = 0

    @property
    def names(self):
        return [f"x{i}" for i in range(self.numeric)]

    @property
    def kinds(self):
        return list("abcd"[: self.categories])


PROBLEMS = [
    Problem("cut square", 2, "quadratic", 9, [([1, 1], 1), ([-1, -1], 0.5)]),
    Problem("cut cube", 3, "quadratic", 15, [([1, 1, 1], 1)]),
    Problem("rising", 3, "quadratic", 14, [([1, -1, 0], 0), ([0, 1, -1], 0)]),
    Problem("budget", 4, "quadratic", 20, [([1, 2, 3, 0.5], 2)]),
    Problem("slab", 5, "quadratic", 28, [([1] * 5, 2), ([-1] * 5, 2)]),
    Problem("two limits", 6, "interactions", 28, [([1, 1, 0, 0, 0, 0], 1), ([0, 0, 1, 1, 1, 0], 1.5)]),
    Problem("six curved", 6, "quadratic", 36, [([1, 1, 1, 1, 1, 1], 3)]),
    Problem("screen", 10, "linear", 16, [([1] * 10, 2)]),
    Problem("hot and acid", 4, "quadratic", 20, holes=[{"x0": {"above": 0.4}, "x1": {"below": -0.2}}]),
    Problem("source", 3, "quadratic", 24, [([1, 1, 0], 1)], [{"kind": "a", "x2": {"above": 0}}], categories=3),
]


def study_of(problem, seed):
    factors = [fp.Factor(name, -1, 1) for name in problem.names]
    factors += [fp.Factor("kind", categories=problem.kinds)] if problem.categories else []
    limits = [fp.Limit(dict(zip(problem.names, weights, strict=True)), high=high) for weights, high in problem.limits]
    return fp.Study(factors, [fp.Response("y")], limits, seed, ruled_out=[RuledOut(hole) for hole in problem.holes])


def ours(problem, seed, _):
    return study_of(problem, seed).design(problem.runs, kind="d-optimal", terms=problem.terms)


def pyoptex(problem, seed, options):
    from pyoptex._seed import set_seed
    from pyoptex.doe import fixed_structure as doe
    from pyoptex.doe.constraints import parse_constraints_script
    from pyoptex.doe.fixed_structure.metric import Dopt
    from pyoptex.utils.model import model2Y2X, partial_rsm_names

    set_seed(seed)
    factors = [doe.Factor(name, type="continuous", levels=np.linspace(-1, 1, options.levels)) for name in problem.names]
    effects = dict.fromkeys(problem.names, {"linear": "lin", "interactions": "tfi", "quadratic": "quad"}[problem.terms])
    if problem.categories:
        factors.append(doe.Factor("kind", type="categorical", levels=problem.kinds))
        effects["kind"] = "tfi"
    barred = [
        " + ".join(f"`{name}` * {weight}" for name, weight in zip(problem.names, weights, strict=True) if weight)
        + f" > {high + 1e-5:.5f}"
        for weights, high in problem.limits
    ]
    barred += [" & ".join(f"({_condition(*each)})" for each in hole.items()) for hole in problem.holes]
    constraints = parse_constraints_script(" | ".join(f"({each})" for each in barred), factors)
    functions = doe.default_fn(factors, Dopt(), model2Y2X(partial_rsm_names(effects), factors), constraints)
    parameters = doe.create_parameters(factors, functions, problem.runs)
    with contextlib.redirect_stderr(io.StringIO()):
        # Its constraints are compiled anew for each problem, which is left out of its time.
        doe.create_fixed_structure_design(parameters, n_tries=1, max_it=1)
        began = time.process_time()
        plan = doe.create_fixed_structure_design(parameters, n_tries=options.tries)[0]
    plan.attrs["began"] = began
    return plan


def _condition(name, given):
    if isinstance(given, str):
        return f'`{name}` == "{given}"'
    return f"`{name}` > {given['above'] + 1e-5:.5f}" if "above" in given else f"`{name}` < {given['below'] - 1e-5:.5f}"


def determinant(problem, plan):
    """det(XᵀX)^(1/p), of a plan that must keep to the limits."""
    space = study_of(problem, 0).space
    assert len(plan) == problem.runs
    assert space.contains(space.to_points(plan).round(9)).all()
    x = [plan[name].to_numpy(float) for name in problem.names]
    kinds = [(plan["kind"] == kind).to_numpy(float) for kind in problem.kinds[1:]]
    pairs = {"linear": [], "interactions": combinations(x, 2), "quadratic": combinations_with_replacement(x, 2)}
    products = [a * b for a, b in pairs[problem.terms]] + [a * b for a in x for b in kinds]
    matrix = np.column_stack([np.ones(len(plan)), *x, *kinds, *products])
    return np.exp(np.linalg.slogdet(matrix.T @ matrix)[1] / matrix.shape[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--levels", type=int, default=11)
    parser.add_argument("--tries", type=int, default=10)
    options = parser.parse_args()
    ours(PROBLEMS[0], 0, options)
    rows = []
    for problem in PROBLEMS:
        for seed in options.seeds:
            row = {"problem": problem.name}
            for tool in (ours, pyoptex):
                began = time.process_time()
                plan = tool(problem, seed, options)
                row[f"{tool.__name__} s"] = time.process_time() - plan.attrs.get("began", began)
                row[tool.__name__] = determinant(problem, plan)
            rows.append(row)
    table = pd.DataFrame(rows).groupby("problem", sort=False).mean()
    table["efficiency"] = table.pop("ours") / table.pop("pyoptex")
    print(table.round(3).to_string())
    print(f"Relative D-efficiency: mean {table['efficiency'].mean():.3f}, least {table['efficiency'].min():.3f}")
    print(f"Share of pyoptex's time: {table['ours s'].sum() / table['pyoptex s'].sum():.2f}")


if __name__ == "__main__":
    main()

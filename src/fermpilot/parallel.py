"""Independent repeats of one task: on this computer's cores, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from typing import TypeVar

from fermpilot._numbers import whole
from fermpilot.cluster import on_cluster
from fermpilot.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

MAX_WORKERS = 1024
ATTEMPTS = 3  # in a row without a new result


def repeat(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """Yield `task(item)` for each item in order, from `workers` processes (by default one a core) or a Dask `cluster`.

    The task must pickle, and take its randomness from its item: then the results don't depend on who computed them,
    and a lost worker's share is simply run again.
    """
    if workers is not None:
        workers = whole(workers, "The number of workers", 1, MAX_WORKERS)
        if cluster is not None:
            raise InputError("A cluster has its own workers. Give either the cluster or a number of workers.")
    results = _on_this_computer(task, items, workers) if cluster is None else on_cluster(task, items, cluster)
    return _counted(results, len(items), progress)


def _counted(results: Generator[Result, None, None], total: int, progress: Progress | None) -> Iterator[Result]:
    with closing(results):
        for done, result in enumerate(results, 1):
            if progress:
                progress(done, total)
            yield result


def _on_this_computer(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int | None
) -> Generator[Result, None, None]:
    from joblib import Parallel, cpu_count, delayed

    done = failures = 0
    while done < len(items):
        pool = Parallel(min(workers or cpu_count(), len(items)), return_as="generator", max_nbytes=None)
        results = pool(delayed(task)(item) for item in items[done:])
        try:
            for result in results:
                done, failures = done + 1, 0
                yield result
        except BrokenExecutor as error:
            failures += 1
            if failures == ATTEMPTS:
                raise InputError(
                    f"Worker processes were lost {ATTEMPTS} times in a row, perhaps for lack of memory. "
                    f"Try fewer than {pool.n_jobs} workers."
                ) from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that a cancelled job drops
                results.close()

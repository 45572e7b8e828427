"""Independent repeats of one task: in this process, on all cores, or on a Dask cluster."""

import math
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from fermpilot.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

MAX_WORKERS = 1024
WORKER_START_S = 3.0  # to import the package and load its compiled code, with a margin
CHUNK_S = 0.5  # long enough to hide the cost of sending a task, short enough for a progress bar
TIMED_S = 0.2
ATTEMPTS = 3  # in a row without a new result


def repeat(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """Yield `task(item)` for each item in order, holding only a few results at a time.

    By default the work starts here, and moves to all cores if what is left is worth their start. `workers` fixes the
    number of processes. The task must pickle, and take its randomness from its item: then the results don't depend on
    who computed them, and a lost worker's share is simply run again.
    """
    if workers is not None:
        if isinstance(workers, bool) or not isinstance(workers, Integral) or not 1 <= int(workers) <= MAX_WORKERS:
            raise InputError(f"The number of workers must be a whole number from 1 to {MAX_WORKERS}, not {workers!r}.")
        if cluster is not None:
            raise InputError("A cluster has its own workers. Give either the cluster or a number of workers.")
    if cluster is None:
        return _counted(_on_this_computer(task, items, workers), len(items), progress)
    from fermpilot.cluster import on_cluster

    return _counted(on_cluster(task, items, cluster), len(items), progress)


def run_chunk(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return [task(item) for item in items]


def chunk_size(seconds_each: float, count: int, workers: int) -> int:
    """Several chunks for each worker, so that they finish together."""
    return max(min(round(CHUNK_S / max(seconds_each, 1e-6)), math.ceil(count / (4 * workers))), 1)


def _counted(results: Generator[Result, None, None], total: int, progress: Progress | None) -> Iterator[Result]:
    with closing(results):
        for done, result in enumerate(results, 1):
            if progress:
                progress(done, total)
            yield result


def _on_this_computer(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int | None
) -> Generator[Result, None, None]:
    spent = 0.0
    for done, item in enumerate(items, 1):
        start = time.perf_counter()
        result = task(item)
        took = time.perf_counter() - start
        yield result
        # The first item also pays for imports, so it is a guide only if it took long even so.
        spent += took if done > 1 or took > 2 * WORKER_START_S else 0.0
        if workers == 1 or done == len(items) or (spent < TIMED_S and (workers is None or done == 1)):
            continue
        from joblib import cpu_count

        each, left = spent / max(done - 1, 1), len(items) - done
        count = min(workers or cpu_count(), left)
        if workers or each * (left - math.ceil(left / count)) > WORKER_START_S:
            yield from _in_processes(task, items[done:], count, chunk_size(each, left, count))
            return


def _in_processes(task: Callable[[Item], Result], items: Sequence[Item], workers: int, size: int) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    done = failures = 0
    while done < len(items):
        run = delayed(partial(run_chunk, task))
        pool = Parallel(workers, backend="loky", return_as="generator", batch_size=1, max_nbytes=None)
        chunks: Any = None
        try:
            chunks = pool(run(items[start : start + size]) for start in range(done, len(items), size))
            for results in chunks:
                done, failures = done + len(results), 0
                yield from results
        except TerminatedWorkerError as error:
            failures += 1
            if failures == ATTEMPTS:
                raise InputError(
                    f"Worker processes were lost {ATTEMPTS} times in a row, perhaps for lack of memory. "
                    f"Try fewer than {workers} workers."
                ) from error
        finally:
            if chunks is not None:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that a cancelled job drops
                    chunks.close()

"""`parallel.repeat` on a Dask cluster.

This talks to Dask itself. joblib's Dask backend waits for ever on a task that the scheduler has given up, and computes
at home when the cluster has a single worker.
"""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from fermpilot import __version__
from fermpilot.errors import InputError, require_extra
from fermpilot.parallel import Item, Result, chunk_size, run_chunk

CONNECT_S = 5.0
PATIENCE_S = 30.0  # with no worker at all
POLL_S = 1.0
CHUNKS_AHEAD = 4  # for each worker

# A worker's threads would gain nothing from Python code, and SciPy's integrator is not safe among them.
_ONE_AT_A_TIME = threading.Lock()


def on_cluster(task: Callable[[Item], Result], items: Sequence[Item], address: str) -> Generator[Result, None, None]:
    """The scheduler gives a lost worker's chunks to another. Workers that join on the way are used."""
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker
    from distributed.protocol.pickle import dumps

    if not isinstance(address, str) or not address.strip():
        raise InputError(f"A cluster is named by its scheduler's address, as in tcp://127.0.0.1:8786, not {address!r}.")
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Can't reach a Dask scheduler at {address!r}: {error}") from None
    try:
        yield from _results(client, dumps(task), items, address)
    except KilledWorker as error:
        raise InputError(f"The workers at {address} keep dying on this job. Their logs should say why.") from error
    except (CancelledError, OSError) as error:
        raise InputError(f"The scheduler at {address} was lost before the job was done.") from error
    finally:
        client.close()


def _results(client: Any, task: bytes, items: Sequence[Any], address: str) -> Generator[Any, None, None]:
    # Each chunk carries the task. A copy scattered to the workers beforehand would be lost with them.
    waiting: deque[Any] = deque()
    sent, size, workers, staffed = 0, 1, 1, time.monotonic()
    while waiting or sent < len(items):
        while sent < len(items) and len(waiting) < CHUNKS_AHEAD * workers:
            chunk = pickle.dumps(items[sent : sent + size])
            waiting.append(client.submit(_timed_chunk, __version__, task, chunk, pure=False))
            sent += size
        try:
            results, seconds = waiting[0].result(timeout=POLL_S)
        except TimeoutError:
            if client.status != "running":
                raise ConnectionError from None
        else:
            waiting.popleft()
            size = chunk_size(seconds / len(results), len(items), workers)
            yield from results
        if count := len(client.nthreads()):
            workers, staffed = count, time.monotonic()
        elif time.monotonic() - staffed > PATIENCE_S:
            raise InputError(f"The cluster at {address} has had no worker for {PATIENCE_S:g} s. Start some first.")


def _timed_chunk(version: str, task: bytes, items: bytes) -> tuple[list[Any], float]:
    if version != __version__:
        raise InputError(f"A worker has fermpilot {__version__}, and this is {version}. Install the same everywhere.")
    with _ONE_AT_A_TIME:
        start = time.perf_counter()
        return run_chunk(pickle.loads(task), pickle.loads(items)), time.perf_counter() - start

"""`parallel.repeat` on a Dask cluster.

This talks to Dask itself. joblib's Dask backend waits for ever on a task that the scheduler has given up, and computes
at home when the cluster has a single worker.
"""

import math
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from fermpilot._version import __version__
from fermpilot.errors import InputError, require_extra

CONNECT_S = 5.0
PATIENCE_S = 30.0  # with no worker at all
POLL_S = 1.0
MAX_CHUNKS = 1000  # each costs the scheduler about a millisecond

# A worker's threads would gain nothing from Python code, and SciPy's integrator is not safe among them.
_ONE_AT_A_TIME = threading.Lock()


def on_cluster(task: Callable[[Any], Any], items: Sequence[Any], address: str) -> Generator[Any, None, None]:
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
        size = math.ceil(len(items) / MAX_CHUNKS) or 1
        chunks = [pickle.dumps(items[start : start + size]) for start in range(0, len(items), size)]
        # Each chunk carries the task. A copy scattered to the workers beforehand would be lost with them.
        futures = deque(client.map(partial(_run_chunk, __version__, dumps(task)), chunks, pure=False))
        while futures:
            yield from _result(client, futures.popleft(), address)
    except KilledWorker as error:
        raise InputError(f"The workers at {address} keep dying on this job. Their logs should say why.") from error
    except (CancelledError, OSError) as error:
        raise InputError(f"The scheduler at {address} was lost before the job was done.") from error
    finally:
        client.close()


def _result(client: Any, future: Any, address: str) -> list[Any]:
    """Dask itself would wait for ever on a cluster without workers."""
    while True:
        try:
            return future.result(timeout=POLL_S)
        except TimeoutError:
            if client.status != "running":
                raise ConnectionError from None
        try:
            client.wait_for_workers(1, timeout=PATIENCE_S)
        except TimeoutError:
            raise InputError(f"The cluster at {address} has had no worker for {PATIENCE_S:g} s. Start some.") from None


def _run_chunk(version: str, task: bytes, items: bytes) -> list[Any]:
    """The task and items stay pickled until the versions are known to match."""
    if version != __version__:
        raise InputError(f"A worker has fermpilot {__version__}, and this is {version}. Install the same everywhere.")
    with _ONE_AT_A_TIME:
        return list(map(pickle.loads(task), pickle.loads(items)))

"""A real scheduler and two worker processes on loopback, started as the guide starts them."""

import json
import os
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

from fermpilot import InputError, cluster
from fermpilot.parallel import repeat
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def dask(tmp_path):
    """The address, the scheduler's process and the workers'."""
    from distributed import Client

    found, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", str(found), *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
        deadline = time.monotonic() + 120
        while not (found.exists() and found.read_text(encoding="utf-8").rstrip().endswith("\n}")):
            assert time.monotonic() < deadline and processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(found.read_text(encoding="utf-8"))["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[0], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_rehearsal_and_outlives_a_worker(dask, model, monkeypatch):
    address, scheduler, workers = dask
    assert os.getpid() not in set(repeat(lambda _: os.getpid(), range(4), cluster=address))

    setup = prepare(model, hours=30)
    here = rehearse(setup, 24, [], workers=1)
    there = rehearse(setup, 24, [], cluster=address, progress=lambda done, _: done == 3 and workers[0].kill())
    assert workers[0].wait(120) != 0
    pd.testing.assert_frame_equal(there.bands(), here.bands(), check_exact=True)
    assert there.summary == here.summary

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Install the same"):
        patch.setattr(cluster, "__version__", "0.0.0")
        list(repeat(abs, range(3), cluster=address))

    workers[1].kill()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="no worker"):
        patch.setattr(cluster, "PATIENCE_S", 0.1)
        list(repeat(abs, range(3), cluster=address))

    monkeypatch.setattr(cluster, "CONNECT_S", 1.0)
    threading.Timer(1.5, scheduler.kill).start()
    with pytest.raises(InputError, match="scheduler at"):
        list(repeat(abs, range(3), cluster=address))

import os
import socket

import pytest

from fermpilot import InputError, cluster
from fermpilot.parallel import repeat


def test_one_worker_stays_in_this_process_and_reports_progress():
    calls = []
    results = repeat(lambda item: (item, os.getpid()), range(50), workers=1, progress=lambda *call: calls.append(call))
    assert list(results) == [(item, os.getpid()) for item in range(50)]
    assert calls == [(done, 50) for done in range(1, 51)]


def test_nothing_is_computed_ahead_of_its_use():
    started = []
    results = repeat(started.append, range(10**12), workers=1)
    next(results), next(results)
    assert started == [0, 1]


def test_by_default_other_processes_do_the_work_in_order(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    items, pids = zip(*repeat(lambda item: (item, os.getpid()), range(400)), strict=True)
    assert items == tuple(range(400))
    assert os.getpid() not in pids


@pytest.mark.filterwarnings("error::UserWarning")  # not all: at a cancel, loky's own thread may end in a KeyError
def test_a_job_can_be_empty_or_cancelled():
    assert list(repeat(abs, [])) == []
    results = repeat(abs, range(10**9), workers=2)
    assert next(results) == 0
    results.close()


def test_a_lost_worker_loses_no_result(tmp_path):
    marker, home = tmp_path / "died", os.getpid()

    def square(item):
        if item == 25 and os.getpid() != home and not marker.exists():
            marker.touch()
            os._exit(1)
        return item * item

    assert list(repeat(square, range(60), workers=2)) == [item * item for item in range(60)]
    assert marker.exists()


def test_a_task_that_kills_every_worker_ends_in_an_error():
    home = os.getpid()
    with pytest.raises(InputError, match="lost 3 times"):
        list(repeat(lambda item: os.getpid() == home or os._exit(1), range(8), workers=2))


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(repeat(lambda item: 1 / (item - 7), range(12), workers=2))


@pytest.mark.parametrize("workers", [0, -1, 1.5, True, "2", 10**6])
def test_bad_numbers_of_workers_are_refused_at_once(workers):
    with pytest.raises(InputError, match=repr(workers)):
        repeat(abs, range(3), workers=workers)


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=address):
            list(repeat(abs, range(3), cluster=address))

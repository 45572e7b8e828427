"""The journal, and what people put into it and get out of it."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import fermpilot as fp
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.errors import InputError
from fermpilot.reactor.entries import clock_time, enter_assay, retract_assay
from fermpilot.reactor.example import write_example_journal
from fermpilot.reactor.history import read_history
from fermpilot.reactor.journal.records import Record, Start
from fermpilot.reactor.journal.store import Journal, has_controller
from fermpilot.reactor.loop import LiveLoop
from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.twin.vessel import ASSAY, SimulatedVessel
from fermpilot.report.journal import journal_report
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.writer import write_table


def test_a_second_controller_is_refused_until_the_first_has_gone(tmp_path):
    path = tmp_path / "a #1 50%.journal"
    with Journal(path, "own"):
        assert has_controller(path)
        with pytest.raises(InputError, match="Another controller"):
            Journal(tmp_path / "." / path.name, "own")
    assert not has_controller(path)
    Journal(path, "own").close()
    assert sorted(each.name for each in tmp_path.iterdir()) == [path.name, f"{path.name}.lock"]


def test_every_stored_record_survives_a_kill_and_none_is_half_stored(tmp_path):
    script = (
        "import sys, itertools\nfrom fermpilot.reactor.journal.store import Journal\n"
        "from fermpilot.reactor.journal.records import Poll\n"
        "journal = Journal(sys.argv[1], 'own')\n"
        "for n in itertools.count(1): journal.append([Poll(time_h=n)] * 3); print(n, flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "j"], stdout=subprocess.PIPE) as process:
        try:
            promised = [int(process.stdout.readline()) for _ in range(40)][-1]
        finally:
            process.kill()
    with Journal(tmp_path / "j", "own") as journal:
        hours = [record.time_h for record in journal.records(Record)]
    assert hours[-1] >= promised and hours == np.repeat(np.arange(1, hours[-1] + 1), 3).tolist()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "version 2"),
        ("PRAGMA application_id = 7", "not a fermpilot journal"),
        (None, "can't"),
    ],
)
def test_other_files_are_refused_and_left_as_they_are(tmp_path, statement, message):
    path = tmp_path / "j"
    with Journal(path, "own") as journal:
        journal.append([Start()])
    if statement:
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    else:
        path.write_text("batch,time_h\n" * 50, encoding="utf-8")
    before = path.read_bytes()
    for mode in ("read", "add", "own"):
        with pytest.raises(InputError, match=message):
            Journal(path, mode)
    assert path.read_bytes() == before and not has_controller(path)


@pytest.fixture
def by_hand(rig):
    """At 34 h, with the last assay drawn at 29 h."""
    rig.start().until(29.5)
    rig.vessel.set_fault("no-assays")
    rig.until(34.25)
    return rig


def estimate(rig):
    return rig.loop.supervisor.adapter.estimate(34)["biomass"]


def test_an_assay_is_entered_by_clock_time_as_od_and_dilution(by_hand, cli):
    before, drawn = estimate(by_hand), by_hand.loop.run.settings.batch.inoculated + timedelta(hours=33.5)
    od = round((before + 0.3) / 40, 3)
    result = cli("control", "assay", by_hand.path, "--od", od, "--dilution", 100, "--at", f"{drawn:%H:%M:%S}")
    assert f"OD {od} × dilution 100 × 0.4 g/L per OD = {40 * od:.4g} g/L" in result.out and "33.50 h" in result.out
    assert estimate(by_hand.poll()) > before + 0.1


def test_a_dilution_mistake_is_queried_and_can_be_confirmed_and_retracted(by_hand, cli):
    before = estimate(by_hand)
    command = ("control", "assay", by_hand.path, round(2 * before, 2), "--hour", 34)
    queried = cli(*command)
    assert queried.code == 2 and "dilution" in queried.err and len(by_hand.history.assays()) == 30
    assert "retract" in cli(*command, "--confirm").out
    assert estimate(by_hand.poll()) > 1.3 * before
    assert cli("control", "retract", by_hand.path, 31).code == 0
    assert estimate(by_hand.poll()) == pytest.approx(before)
    assert estimate(by_hand.kill().start()) == pytest.approx(before)
    assert cli("control", "status", by_hand.path, "--json").json["assays"][-1]["status"] == "retracted"
    assert "already" in cli("control", "retract", by_hand.path, 31).err


def test_an_assay_copied_from_the_row_above_is_queried(by_hand):
    running = by_hand.loop.supervisor.adapter.estimate(34)
    assert ControllerAdapter.replayed(by_hand.history.state).estimate(34) == pytest.approx(running, rel=1e-3)
    entered = enter_assay(by_hand.journal.path, by_hand.vessel.tags[ASSAY], hour=34)
    assert entered.number is None and entered.query


def test_retracting_a_correction_brings_back_the_assay_that_it_replaced(by_hand):
    path, value = by_hand.journal.path, estimate(by_hand)
    enter_assay(path, value + 0.2, hour=34)
    first = estimate(by_hand.poll())
    correction = enter_assay(path, value - 0.2, hour=34)
    assert "replaces" in correction.echo and estimate(by_hand.poll()) < first - 0.1
    retract_assay(path, correction.number)
    assert estimate(by_hand.poll()) == pytest.approx(first)


def test_an_assay_entered_while_no_controller_runs_is_taken_up_on_resuming(by_hand):
    before = estimate(by_hand)
    enter_assay(by_hand.kill().folder / "run.journal", before + 0.3, at="now", others={"substrate": 0.1})
    assert estimate(by_hand.start()) > before + 0.1


def test_an_outlier_on_the_assay_tag_raises_an_alarm_and_is_not_acted_on_or_exported(rig):
    rig.start().until(34)
    rig.vessel.tags[ASSAY] *= 5
    before = rig.setpoint
    assert abs(rig.poll().setpoint - before) < 5 and rig.active == {"assay"}
    rig.until(36)
    assert rig.active == set() and rig.history.batches()["biomass"].max() < 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"biomass": 3.0}, "Say when"),
        ({"biomass": 3.0, "od": 1.0, "hour": 0}, "either as a biomass or as an OD"),
        ({"biomass": float("nan"), "hour": 0}, "finite"),
        ({"biomass": -3.0, "hour": 0}, "above 0"),
        ({"od": 0.3, "dilution": 0.05, "hour": 0}, "as a factor"),
        ({"biomass": 3.0, "hour": 9}, "in the future"),
        ({"biomass": 3.0, "at": "03/04 10:00"}, "Can't tell when"),
        ({"biomass": 3.0, "hour": 0, "others": {"pH": 7}}, "has no 'pH'"),
    ],
)
def test_a_bad_assay_is_refused_and_not_stored(rig, arguments, message):
    with pytest.raises(InputError, match=message):
        enter_assay(rig.start().poll().journal.path, **arguments)
    assert len(rig.history.assays()) == 1


@pytest.fixture
def berlin(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("This system can't change its time zone for one process.")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_clock_times_across_midnight_and_the_end_of_summer_time(berlin):
    now = datetime(2027, 10, 31, 7, 0, tzinfo=UTC)  # 08:00, after the clocks went back at 03:00
    assert now - clock_time("7:30", now) == timedelta(minutes=30)
    assert now - clock_time("23:00", now) == timedelta(hours=10)
    assert now - clock_time("2027-10-30 08:00", now) == timedelta(hours=25)
    with pytest.raises(InputError, match="clocks changed"):
        clock_time("02:30", now)
    with pytest.raises(InputError, match="last 12 hours"):
        clock_time("09:00", now)


def test_the_export_trains_the_next_model_and_keeps_names_as_text(rig, cli, model):
    rig.edit({"batch.name": "=1+1 <script>x</script>"}).start().until(20)
    rig.vessel.set_fault("pump-off")
    rig.until(22)
    rig.vessel.set_fault("pump-off", False)
    rig.until(30)
    fed = rig.vessel.total
    assert cli("control", "export", rig.poll().path, "-o", "out").code == 0
    table = fp.read_table(rig.folder / "out" / "run-batch.csv")
    batch = model.read(table)
    assert batch.mean_inputs(np.array([0.0, 30.0]))[0, 0] * 30 == pytest.approx(fed, rel=0.02)
    assert batch.mean_inputs(np.array([20.5, 22.0]))[0, 0] == 0 and len(batch.assays.times) == 31
    assert "<script>x" not in (rig.folder / "out" / "run-batch.html").read_text(encoding="utf-8")
    assert "'=1+1" in (rig.folder / "out" / "run-batch.csv").read_text(encoding="utf-8-sig")


def test_the_export_joins_the_earlier_batches_unless_they_would_be_confused(rig, cli, model):
    rig.start().until(4)
    earlier, units = rig.folder / "earlier.csv", model.columns.units
    write_table(LYSOZYME.batches(2, seed=0), earlier, units)
    typed = earlier.read_bytes()
    assert cli("control", "export", rig.path, "--add-to", earlier, "-o", ".").code == 0
    joined = read_batches("run-batches.csv", model.columns)
    assert [len(batch.assays.times) for batch in joined] == [73, 73, 4] and earlier.read_bytes() == typed
    assert "named 'simulated lysozyme' already" in cli("control", "export", rig.path, "--add-to", "run-batches.csv").err
    write_table(LYSOZYME.batches(2, seed=0), earlier, {**units, "feed": "L/h"})
    assert "'L/h'" in cli("control", "export", rig.path, "--add-to", earlier).err


def test_a_journal_of_version_1_opens_whole_and_resumes(tmp_path, cli):
    """The file is never to be made anew: users have such journals, and every release must read them."""
    path = Path(shutil.copy(Path(__file__).with_name("version-1.journal"), tmp_path))
    history = read_history(path)
    with closing(sqlite3.connect(path)) as database:
        kinds = Counter(kind for (kind,) in database.execute("SELECT kind FROM records WHERE kind != 'reading'"))
    assert len(kinds) == 10 and Counter(record.kind for record in history.records) == kinds
    assert history.status == "stopped" and "stopped" in [alarm.name for alarm in history.alarms]
    assert history.assays()["status"].value_counts().to_dict() == {"used": 6, "retracted": 1}
    batch = history.run.model.read(history.batches())
    assert batch.mean_inputs(np.array([0.0, 2.0]))[0, 0] == pytest.approx(15) and len(batch.assays.times) == 6
    assert cli("control", "export", path).code == 0
    with Journal(path, "own") as journal:
        supervisor = LiveLoop(history.run, SimulatedVessel(LYSOZYME), journal).supervisor
    assert supervisor.adapter.failure == "" and supervisor.adapter.step(5.0, 15.0, None, "") is not None


def test_following_a_journal_gives_what_reading_it_afresh_does(rig):
    history = rig.start().history
    assert journal_report(history).html()  # before the first poll
    rig.until(14)
    assert read_history(history.path, history) is history and history.batches().equals(rig.history.batches())
    rig.kill().edit({"batch.name": "renamed"}).start()
    assert read_history(history.path, history).run.settings.batch.name == "renamed"


def test_the_example_journal_is_made_and_reported_without_asyncua(tmp_path, model):
    path = write_example_journal(tmp_path, model)
    report = journal_report(read_history(path))
    names = {trace["name"] for trace in report.sections[1].blocks[0].figure["data"]}
    assert "simulated" in report.subtitle and names >= {"Set point", "Estimate", "Forecast", "Assay"}
    script = "import sys, fermpilot.reactor.entries, fermpilot.reactor.example, fermpilot.report.journal\n"
    assert subprocess.run([sys.executable, "-c", script + "sys.exit('asyncua' in sys.modules)"]).returncode == 0


@pytest.mark.parametrize("arguments", [("--fault", "pump@3"), ("--speed", "0"), ("--plant", "yeast")])
def test_the_twin_refuses_bad_options_and_writes_nothing(cli, tmp_path, arguments):
    result = cli("twin", *arguments)
    assert result.code == 2 and arguments[1] in result.err and list(tmp_path.iterdir()) == []


def test_a_certificate_is_never_overwritten_and_its_key_is_private(cli, tmp_path):
    assert cli("control", "certificate", "keys").code == 0
    assert os.name != "posix" or (tmp_path / "keys" / "fermpilot-key.pem").stat().st_mode & 0o077 == 0
    assert "exists already" in cli("control", "certificate", "keys").err

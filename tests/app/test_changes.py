import os
import threading
from unittest import mock

import pytest

from fermpilot import InputError
from fermpilot.app import cells, changes, jobs
from fermpilot.app.saved import content, version
from fermpilot.app.workspace import Workspace
from fermpilot.tables.outputs import save


def test_changes_are_undone_in_turn_but_never_over_another_programs(tmp_path):
    one, two = tmp_path / "one.csv", tmp_path / "two.csv"
    one.write_text("a")
    with changes.change(tmp_path, "drop"):
        save(one, "b"), save(two, "new")
    for text in ("c", "cd"):
        with changes.change(tmp_path, "type", typing=True):
            one.write_text(text)
    changes.undo(tmp_path)
    assert (one.read_text(), changes.last_change(tmp_path)) == ("b", "drop")
    changes.undo(tmp_path)
    assert (one.read_text(), two.exists()) == ("a", False)

    copy = next(copy for copy in changes.earlier_versions(tmp_path) if copy.read_text() == "cd")
    changes.restore(copy, changes.earlier_versions(tmp_path)[copy])
    assert one.read_text() == "cd"
    one.write_text("from Excel")
    with pytest.raises(InputError, match="another program"):
        changes.undo(tmp_path)
    assert one.read_text() == "from Excel"


def test_a_deleted_folder_comes_back_whole_beside_a_newer_one_of_its_name(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.create("recipe", "study", lambda path: save(path / "runs.csv", "old"))
    workspace.move("recipe", "study", workspace.deleted)
    assert workspace.create("recipe", "study", lambda path: None) == "study"
    assert (workspace.deleted.move("recipe", "study", workspace) / "runs.csv").read_text() == "old"
    assert sorted(workspace.names("recipe")) == ["study", "study-2"]


def test_an_edit_to_a_row_that_has_moved_is_refused(tmp_path):
    path = save(tmp_path / "runs.csv", "run,y\n2,\n")
    with pytest.raises(InputError, match="changed elsewhere"):
        cells.put_block(path, {"row": 0, "column": 1, "block": [["5"]], "seen": [["1", ""]]}, [str, float], None)
    with pytest.raises(InputError, match="changed elsewhere"):
        cells.delete_rows(path, {0: ["1", ""]})
    assert path.read_text() == "run,y\n2,\n"


def test_a_result_is_old_only_while_its_inputs_differ(tmp_path):
    source, output = save(tmp_path / "runs.csv", "a"), save(tmp_path / "plan.csv", "")
    jobs.record(output, jobs.stamp({"the runs": source, "the limit": 2}))
    save(source, "b")
    assert jobs.changed(jobs.recorded(output), {"the runs": source, "the limit": 2}) == ["the runs"]
    save(source, "a")
    assert jobs.changed(jobs.recorded(output), {"the runs": source, "the limit": 3}) == ["the limit"]


def test_a_file_that_is_rewritten_within_one_tick_of_the_clock_is_read_again(tmp_path):
    path = save(tmp_path / "form.json", "1")
    before, stamp = version(path), path.stat().st_mtime_ns
    path.write_text("2")
    os.utime(path, ns=(stamp, stamp))
    with mock.patch("time.time", return_value=stamp / 1e9):
        assert version(path) != before and content(path) == b"2"


def test_a_new_job_stops_the_one_before():
    go_on, ended, reached = threading.Event(), threading.Event(), []

    def work(progress):
        try:
            go_on.wait()
            progress(1, 2)
            reached.append(True)
        finally:
            ended.set()

    jobs.Job(lambda _: go_on.set(), {}, jobs.Job(work, {}, None))
    assert ended.wait(120)
    assert reached == []

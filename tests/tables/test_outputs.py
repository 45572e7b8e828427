import os
from pathlib import Path

import pytest

import fermpilot as fp
from fermpilot.tables.files import read_text
from fermpilot.tables.outputs import diverted_files, kept_files, retire, save


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*")}


def test_the_name_holds_the_newest_and_each_earlier_content_is_kept_once(tmp_path):
    with kept_files() as kept:
        for text in "aababc":
            assert save(tmp_path / "x.csv", text) == tmp_path / "x.csv"
    assert contents(tmp_path) == {"x.csv": "c", "earlier/x.csv": "a", "earlier/x-2.csv": "b"}
    assert kept == {tmp_path / "x.csv": tmp_path / "earlier/x-2.csv"}
    retire(tmp_path / "x.csv")
    assert contents(tmp_path) == {"earlier/x.csv": "a", "earlier/x-2.csv": "b", "earlier/x-3.csv": "c"}


def test_a_command_never_replaces_what_it_has_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("x.csv", "input")
    with diverted_files() as said:
        read_text("x.csv")
        assert save(tmp_path / "x.csv", "result").name == "x-new.csv"
    assert contents(tmp_path) == {"x.csv": "input", "x-new.csv": "result"}
    assert "one of the inputs" in said[0]


def test_a_file_that_excel_holds_is_named_and_the_result_is_kept(tmp_path, monkeypatch):
    path, replace = save(tmp_path / "x.csv", "old"), os.replace

    def as_windows(source, target):
        if Path(target) == path:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_windows)
    with pytest.raises(fp.InputError, match=r"open in another program, such as Excel.*x-new\.csv"):
        save(path, "new")
    with kept_files() as kept, diverted_files() as said:
        assert save(path, "new").read_text() == "new"
    assert (path.read_text(), kept, len(said)) == ("old", {}, 1)

import os

import pandas as pd
import pytest
from openpyxl import load_workbook

import fermpilot as fp
from fermpilot.data import ITURIN
from fermpilot.tables.files import unused_path, write_atomically
from fermpilot.tables.settings import Settings, read_settings
from fermpilot.tables.writer import extend_table, write_table, write_workbook

RISKY = pd.DataFrame({"=1+1": [-1.5, 0.1 + 0.2], "strain": ["@home", "+plus"], "T": [30.0, 37.0]})


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.tsv", "sheet.xlsx"])
def test_a_written_table_reads_back_and_is_the_same_each_time(tmp_path, name):
    path = write_table(RISKY, tmp_path / name, {"T": "°C"})
    first, table = path.read_bytes(), fp.read_table(path)
    pd.testing.assert_frame_equal(table, RISKY)
    assert table.attrs["units"] == {"T": "°C"}
    assert write_table(RISKY, path, {"T": "°C"}).read_bytes() == first


def test_a_workbook_has_a_sheet_for_each_table_whatever_its_name(tmp_path):
    names = ["rates", "Rates", "'titer [g/L]?", "x" * 40, "x" * 41, ""]
    workbook = load_workbook(write_workbook(dict.fromkeys(names, RISKY), tmp_path / "all.xlsx", {"T": "°C"}))
    assert workbook.sheetnames == ["rates", "Rates 2", "titer g L", "x" * 31, "x" * 29 + " 2", "table"]
    for sheet in workbook:
        assert list(sheet.values)[:2] == [("=1+1", "strain", "T (°C)"), (-1.5, "@home", 30)]
        assert sheet["A1"].data_type == "s"


def test_text_never_becomes_a_formula(tmp_path):
    assert write_table(RISKY, tmp_path / "a.csv").read_text().splitlines() == [
        "'=1+1,strain,T",
        "-1.5,'@home,30",
        "0.3,'+plus,37",
    ]
    cell = load_workbook(write_table(RISKY, tmp_path / "a.xlsx")).active["A1"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize("name", ["next.csv", "next.xlsx"])
def test_new_rows_join_the_sheet_as_it_was_typed(tmp_path, name):
    new = pd.DataFrame({"run": [11], "round": [2], "asn": [1.125], "Glu": [290], "Pro": [140]})
    path = extend_table(ITURIN / "design_runs_as_typed.csv", new, tmp_path / name, earlier={"round": 1})
    table = fp.read_table(path)
    assert table["round"].tolist() == [1] * 10 + [2]
    assert table.Asn.tolist()[-2:] == [185, 1.125]
    assert table.Titer_sd[0] == 287.8
    if name.endswith("csv"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        assert lines[0].startswith("Iturin A")
        assert lines[-2:] == ["10;185;300;95;12706,5 ± 276,4;1", "11;1,125;290;140;;2"]


def test_a_sheet_is_never_extended_onto_itself(tmp_path):
    path = write_table(RISKY, tmp_path / "a.csv")
    with pytest.raises(fp.InputError, match="would be overwritten"):
        extend_table(path, RISKY, tmp_path / "." / "a.csv")
    assert unused_path(path).name == "a-2.csv"


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = write_atomically(tmp_path / "a.txt", "old")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


class Flask(Settings):
    name: str
    volume: float


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_notepad_saves_them(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('name = "µ"\r\nvolume = 5\r\n'.encode(encoding))
    assert read_settings(tmp_path / "a.toml", Flask) == Flask(name="µ", volume=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "a"\nvolume = 5\nvolme = 3', "a.toml: unknown key 'volme'"),
        ('name = "a"', "'volume' is missing"),
        ('name = "a"\nvolume = nan', "volume is nan"),
        ('name = "a"\nvolume = 1,5', "line 2"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(fp.InputError, match=message):
        read_settings(tmp_path / "a.toml", Flask)

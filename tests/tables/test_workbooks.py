import datetime
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.formatting.rule import CellIsRule
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

import fermpilot as fp
from fermpilot.tables.columns import reading_notes
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.writer import extend_table

CASES = Path(__file__).parent / "cases"


def sheet_of(*rows):
    sheet = Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def saved(sheet, folder, *replacements):
    sheet.parent.save(folder / "plain.xlsx")
    with zipfile.ZipFile(folder / "plain.xlsx") as old, zipfile.ZipFile(folder / "runs.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v></v>", "<v />")
            for before, after in replacements:
                xml = xml.replace(before, after)
            new.writestr(name, xml)
    return folder / "runs.xlsx"


def test_the_zero_of_a_formula_never_calculated_is_no_result():
    with pytest.raises(fp.InputError, match=r"row 2, column biomass: '=B2\*0.4' is a formula with no stored result"):
        fp.read_table(CASES / "uncalculated.xlsx")


def test_percent_formats(tmp_path):
    assert fp.read_table(CASES / "percent-formats.xlsx").inoculum.tolist() == [2, 4, 6, 8, 10]
    sheet = sheet_of(["a", "b"], [1, 2], [2, 3])
    sheet["B2"].number_format, sheet["B3"].number_format = '0" %"', "0\\%"
    assert fp.read_table(saved(sheet, tmp_path)).b.tolist() == [2, 3]


def test_a_hidden_row_is_read_and_named(tmp_path):
    sheet = sheet_of(["Title"], ["a", "b"], [1, 2], [3, 4], [5, 6])
    assert reading_notes(fp.read_table(saved(sheet, tmp_path))) == []
    sheet.row_dimensions[1].hidden = sheet.row_dimensions[4].hidden = True
    table = as_table(fp.read_table(saved(sheet, tmp_path)))
    (note,) = reading_notes(table)
    assert (table.a.tolist(), note.code) == ([1, 3, 5], "hidden-rows")
    assert "runs.xlsx hides row 4." in note


def test_merged_cells_count_in_each_row_but_not_in_the_header(tmp_path):
    assert fp.read_table(CASES / "merged-cells.xlsx").batch.tolist() == [*"aaabbb"]
    sheet = sheet_of(["run", "titer", "pH"], [None, "g/L"], [1, 2, 7], [2, 3], [3, 4, 6])
    for cells in ("A1:A2", "C1:C2", "C3:C4"):
        sheet.merge_cells(cells)
    table = fp.read_table(saved(sheet, tmp_path))
    assert (table.pH.tolist(), table.attrs["units"]) == ([7, 7, 6], {"titer": "g/L"})


def test_strict_open_xml_is_named(tmp_path):
    strict = "schemas.openxmlformats.org/spreadsheetml/2006/main", "purl.oclc.org/ooxml/spreadsheetml/main"
    with pytest.raises(fp.InputError, match=r"Strict Open XML.*Save As"):
        fp.read_table(saved(sheet_of(["a", "b"], [1, 2]), tmp_path, strict))


def test_the_next_sheet_is_the_users_own_workbook(tmp_path):
    new = pd.DataFrame({"run": [13, 14], "round": 2, "inoculum": [3.5, 2], "glucose": 20, "note": ["=x", None]})
    path = extend_table(CASES / "workbook.xlsx", new, tmp_path / "next.xlsx", earlier={"round": 1})
    sheet, notes = load_workbook(path)
    assert (sheet["B2"].value, notes["A1"].value) == (datetime.datetime(2024, 3, 5), "keep me")
    shown = [(cell.value, cell.number_format) for cell in sheet["C"][12:15]]
    assert shown == [(0.1, "0%"), (0.035, "0.0%"), (0.02, "0%")]
    assert (sheet["F14"].data_type, sheet["A17"].value) == ("s", "Footnote: run 4 re-assayed")
    table = fp.read_table(path)
    assert (table.inoculum.tolist()[-3:], table["round"].tolist()) == ([10, 3.5, 2], [1] * 12 + [2, 2])
    assert extend_table(CASES / "workbook.xlsx", new, path, earlier={"round": 1}) == path
    assert not (tmp_path / "earlier").exists()


def test_formulas_keep_their_results_and_their_meaning_over_two_rounds(tmp_path):
    sheet = sheet_of(["x", "OD", "mass"], [1, 0, "=B2*$B$6"], [2, 5, "=B3*$B$6"], ["mean", None, "=AVERAGE(C2:C3)"])
    sheet["A6"], sheet["A7"] = "One footnote", "A long footnote here"
    sheet.merge_cells("A7:C7")
    sheet.row_dimensions[7].height = 40
    sheet.print_area = "A1:C7"
    sheet.add_table(Table(displayName="runs", ref="A1:C3"))
    sheet.add_data_validation(DataValidation("decimal", formula1="0", operator="greaterThan", sqref="B2:B3"))
    sheet.conditional_formatting.add("C2:C3", CellIsRule("greaterThan", ["$C$4"]))
    sheet.parent.defined_names["mean"] = DefinedName("mean", attr_text="Sheet!$C$4")
    sheet.parent.create_sheet("summary").append(['=Sheet!C4&"C4"', "=C4"])
    results = {"B2*$B$6": 0, "B3*$B$6": 2, "AVERAGE(C2:C3)": 1}
    calculated = [(f"{formula}</f><v />", f"{formula}</f><v>{result}</v>") for formula, result in results.items()]
    path = saved(sheet, tmp_path, ('fullCalcOnLoad="1"', ""), *calculated)
    for name in ("2.xlsx", "3.xlsx"):
        path = extend_table(path, pd.DataFrame({"x": [3, 4], "mass": None}), tmp_path / name)
    table = fp.read_table(path)
    assert (table.x.tolist(), table.mass.dropna().tolist()) == ([1, 2, 3, 4, 3, 4], [0, 2])
    sheet, summary = book = load_workbook(path)
    assert [sheet[cell].value for cell in ("C3", "C7", "C8")] == [
        "=B3*$B$10",
        '=IF(OR(B7=""),"",B7*$B$10)',
        "=AVERAGE(C2:C7)",
    ]
    assert [cell.value for cell in summary[1]] == ['=Sheet!C8&"C4"', "=C4"]
    assert (str(sheet.merged_cells), sheet.row_dimensions[11].height) == ("A11:C11", 40)
    assert (sheet.tables["runs"].ref, book.defined_names["mean"].value) == ("A1:C7", "Sheet!$C$8")
    assert str(sheet.data_validations.dataValidation[0].sqref) == "B2:B7"
    assert [(str(area.sqref), area.rules[0].formula) for area in sheet.conditional_formatting] == [("C2:C7", ["$C$8"])]


def test_a_footnote_stays_under_a_csv_table(tmp_path):
    (tmp_path / "a.csv").write_text("x,z,y\n1,1,2\n2,1,3\nRun 2 was late\n")
    path = extend_table(tmp_path / "a.csv", pd.DataFrame({"x": [3], "z": [1]}), tmp_path / "b.csv")
    assert path.read_text().splitlines()[-2:] == ["3,1,", "Run 2 was late,,"]
    assert fp.read_table(path).x.tolist() == [1, 2, 3]

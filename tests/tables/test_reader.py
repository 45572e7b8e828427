import io
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

import fermpilot as fp
from fermpilot.data import ITURIN
from fermpilot.tables import files
from fermpilot.tables.columns import companion, find_column, numbers, role_column, where
from fermpilot.tables.reading import grid
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.reading.workbook import MAX_UNPACKED_MB

CLEAN = pd.DataFrame({"Asn": [50.0, 65.5, 1080.0], "titer": [11866.6, -0.5, 2.125]})


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return fp.read_table(path, **options)

    return read


def workbook(*sheets):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def test_the_german_excel_file_gives_the_clean_values_and_sds():
    typed, clean = fp.read_table(ITURIN / "design_runs_as_typed.csv"), pd.read_csv(ITURIN / "design_runs.csv")
    for name in ("Asn", "Glu", "Pro", "titer", "titer_sd"):
        assert typed[find_column(typed, name)].tolist() == clean[name].tolist()
    assert typed.attrs["units"] == {"Asn": "mg/L", "Glu": "mg/L", "Pro": "mg/L", "Titer": "U/mL"}
    assert where(typed, 2, "Asn") == "design_runs_as_typed.csv, row 6, column Asn"


@pytest.mark.parametrize(
    "text",
    [
        "Asn,titer\r50,11866.6\r65.5,-0.5\r1080,2.125",
        "Asn\ttiter\n50\t11866,6\n65,5\t-0,5\n1080\t2,125\n",
        "sep=;\nAsn;titer\n50;11.866,6\n65,5;−0,5\n1.080;2,125\n",
        'Asn,titer\n50,"11,866.6"\n65.5,-.5\n"1,080",2.125e0\n',
        'Asn,titer\n50,"11866,6"\n"65,5","-0,5"\n1080,"2,125"\n',
        "Asn;titer\n50;11\u00a0866,6\n65,5;-0,5\n1 080;2,125\n",
        "Asn  titer\n50  11866.6\n65.5 -0.5\n1080  2.125\n",
        "Asn | titer\n50 | 11866.6\n65.5 | -0.5\n1080 | 2.125\n",
        "Flasks, May, shaker 2\n\nOperator,AB\nAsn,titer\n50,11866.6\n,\n65.5,-0.5\n1080,2.125\n\n",
        "Volume;50\nDate;2024-01-02\nAsn;titer\n50;11866,6\n65,5;-0,5\n1080;2,125\n",
        ",Asn,titer,\n,50,11866.6,\n,65.5,-0.5,\n,1080,2.125,\n",
        "Asn,titer\n50,11866.6\nAsn,titer\n65.5,-0.5\n# a remark\n1080,2.125\nMean,3956\nSource: lab book\n",
        "Asn,titer\nmg/L,(U/mL)\n50 mg/L,11866.6\n65.5,-0.5\n1080,2.125\n",
        'Asn [µg/L],"titer, U/mL"\n50,11866.6\n65.5,-0.5\n1080,2.125\n',
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(read, text):
    pd.testing.assert_frame_equal(read(text), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("unit", ["µM", "°C", "Größe"])
def test_encodings(read, encoding, unit):
    assert read(f"T ({unit});y\n1;2\n3;4\n", encoding).attrs["units"] == {"T": unit}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,4O\n5,6", "runs.csv, row 4, column b: '4O' is not a number"),
        ("a,b\n1,2\n3,5l\n5,6", "row 3, column b: '5l'"),
        ("a,b\n1,#DIV/0!\n3,#DIV/0!", "row 2, column b: '#DIV/0!'"),
        ("a,b\n1,2\n3,inf\n4,5", "row 3, column b: 'inf'"),
        ("a,b\n1,2\n3,1e999", "row 3, column b: '1e999' is not a finite"),
        ("a,b\n1,2\n3,n.d.", "not detected or not determined"),
        ("a (mM),b\n1 M,2\n3,4", "is in M, but the column is in mM"),
        ("a;b\n1;1.234\n2;987", "could be 1.234 or 1234"),
        ("a,b\n1,2\n3,4,5", "row 3, column 3: '5' stands under no header"),
        ('a,b,note\n1,2,"foam\n3,4,ok\n5,6,ok', "row 2: a quote"),
        ("a,a\n1,2", "2 columns named 'a'"),
        ("1,2\n3,4", "no header"),
        ("F1,2\nF2,4", "no header"),
        ("a,b,b_sd\n1,2 ± 1,3", "both with ±"),
        ("\n,,\n", "is empty"),
        (b"\xd0\xcf\x11\xe0", "old Excel file"),
        ('{"format_version": 1}', "holds JSON"),
        (b"PK\x03\x04broken", "not a workbook"),
        (b"\x89PNG\0\0\0", "is not text"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(fp.InputError, match=message):
        read(text)


def test_a_file_that_windows_refuses_may_be_open_elsewhere(tmp_path):
    refusal = mock.patch("pathlib.Path.open", side_effect=PermissionError(13, "Permission denied"))
    with refusal, pytest.raises(fp.InputError, match="open in another program"):
        files.read_bytes(tmp_path / "runs.csv")


def test_measurement_cells(read):
    table = read("x,y\n1,12.3 ± 0.4\n2,<0.5\n3,<LOD\n4,n/a\n5,7 +/- 2\n6,\n")
    np.testing.assert_array_equal(table.y, [12.3, 0.25, 0, np.nan, 7, np.nan])
    np.testing.assert_array_equal(table[companion(table, "Y", "sd")], [0.4, np.nan, np.nan, np.nan, 2, np.nan])
    assert table.y_below.tolist() == [False, True, True, False, False, False]


def test_text_stays_text(read):
    table = read('Run No.,Fe(III),salt,level,Comments\n007,1,Na,min,"two\nlines"\n8b,2,None,max,3\n9,3,K,max,\n')
    assert table[role_column(table, "run")].tolist() == ["007", "8b", "9"]
    assert table.salt.tolist() == ["Na", "None", "K"]
    assert table[role_column(table, "note")].tolist()[:2] == ["two\nlines", "3"]
    assert table["Fe(III)"].tolist() == [1, 2, 3]
    assert read("dose,y\n1,1\n2,2\nnone,3\n", text_columns=["Dose"]).dose.tolist() == ["1", "2", "none"]


def test_an_unfilled_sheet_of_categories_keeps_all_its_rows(read):
    assert read("host,medium,titer\nA,rich,\nB,poor,\n").host.tolist() == ["A", "B"]
    assert read("host,medium,titer\nA,rich,\nB,poor,3\nC,rich,\n").host.tolist() == ["A", "B", "C"]


@pytest.mark.parametrize("title", ["", "Events\n", "Operator,AB,Lab,B12\n"])
@pytest.mark.parametrize(
    "body",
    [
        "F1,2024-03-04 08:15,Inoculation,none\nF1,2024-03-05 08:15,Bolus,5",
        "F1,2024-03-04 08:15,Inoculation,none\nF1,2024-03-05 08:15,Bolus,5 mL\n2,2024-03-05 08:15,Induction,none",
        "Anna,29 Feb 2024 8:15 PM,Inoculation,none\nBert,1 Mar 2024 9:00 AM,Bolus,5",
        "Anna,04.03.2024,Inoculation,none\nBert,5.3.2024,Bolus,5",
        "R1,start,Inoculation,none\nR2,noon,Induction,none\nR10,end,Bolus,5",
        "left,start,Bolus,none\nright,end,Bolus,5",
    ],
)
def test_a_first_row_of_words_is_not_taken_for_the_header(read, title, body):
    table = read(f"{title}Run,Time,Event,Amount\n{body}\n", text_columns=["Amount"])
    assert list(table) == ["Run", "Time", "Event", "Amount"]
    assert len(table) == len(body.splitlines())


def test_dates_may_name_columns(read):
    table = read("Plate 1\nwell,2024-03-04 08:15,2024-03-05 08:15\nA1,1,2\nA2,3,4\n")
    assert list(table) == ["well", "2024-03-04 08:15", "2024-03-05 08:15"]


def test_a_workbook_is_read_from_its_first_table(read):
    book = workbook([["About this study"]], [["Title"], [], ["Asn (mg/L)", "titer"], *CLEAN.to_numpy().tolist()])
    pd.testing.assert_frame_equal(read(saved(book)), CLEAN)


def test_a_percent_cell_reads_as_shown(read):
    book = workbook([["a", "yield"], [1, 0.125], [2, 0.07]])
    for cell in book.active["B"][1:]:
        cell.number_format = "0.0%"
    assert read(saved(book))["yield"].tolist() == [12.5, 7]


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "'#DIV/0!'"), ("=A2*2", "'=A2\\*2' is a formula")])
def test_a_workbook_fault_is_never_a_blank(read, cell, message):
    with pytest.raises(fp.InputError, match=f"row 3, column b: {message}"):
        read(saved(workbook([["a", "b"], [1, 2], [3, cell]])))


def test_a_formula_gives_its_stored_result(read):
    calculated = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(saved(workbook([["a", "b"], [1, 2], [3, "=A3*2"]])))) as old,
        zipfile.ZipFile(calculated, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v />", b"<v>6</v>").replace(b"<v></v>", b"<v>6</v>"))
    assert read(calculated.getvalue()).b.tolist() == [2, 6]


def test_rounds_on_separate_sheets_are_not_half_read(read):
    rows = [["a", "b"], [1, 2], [3, 4]]
    with pytest.raises(fp.InputError, match="same columns on the sheets"):
        read(saved(workbook(rows, rows)))
    assert len(read(saved(workbook(rows, [*rows, [5, 6]])), sheet="Sheet1")) == 3


def test_a_strain_that_is_a_number_stands_among_those_that_are_words():
    table = as_table(pd.DataFrame({"strain": ["168", "168", "WB800"], "y": [1, 2, 3]}))
    assert table.strain.tolist() == ["168", "168", "WB800"]


def test_a_sample_in_litres_is_an_amount_and_no_label(tmp_path):
    (tmp_path / "a.csv").write_text("time_h;sample (L)\n0,5;0,02\n1,5;0,03\n")
    table = fp.read_table(tmp_path / "a.csv")
    assert (table["sample"].tolist(), role_column(table, "run")) == ([0.02, 0.03], None)


def test_limits(read, tmp_path):
    with pytest.raises(fp.InputError, match="2,000 columns"):
        read(",".join(f"c{number}" for number in range(grid.MAX_COLUMNS + 1)))
    with pytest.raises(fp.InputError, match="1,048,576 rows"):
        read("a,b\n" + "1,2\n" * grid.MAX_ROWS)
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(files.MAX_FILE_MB * 10**6 + 1)
    with pytest.raises(fp.InputError, match="limit of 100 MB"):
        fp.read_table(tmp_path / "huge.csv")
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet.xml", "w") as part,
    ):
        for _ in range(MAX_UNPACKED_MB + 1):
            part.write(b" " * 10**6)
    with pytest.raises(fp.InputError, match="unpacks to more"):
        read(packed.getvalue())


def test_a_dataframe_gets_the_same_treatment_and_is_left_alone():
    frame = pd.DataFrame({"Asn (mg/L)": [1, 2, 3], "titer": [1.5, "<LOD", None]}, index=[5, 5, 6])
    before = frame.copy()
    table = as_table(frame)
    pd.testing.assert_frame_equal(frame, before)
    np.testing.assert_array_equal(table.titer, [1.5, 0, np.nan])
    assert table.attrs["units"] == {"Asn": "mg/L"}
    pd.testing.assert_frame_equal(as_table(table), table)
    with pytest.raises(fp.InputError, match="row 2, column x: 'inf'"):
        numbers(as_table(pd.DataFrame({"x": [1, np.inf]})), "x")


def test_a_filtered_table_still_knows_its_rows(read):
    table = read("title\na,b\n1,2\n\n3,4\n5,6\n")
    assert where(as_table(table[table.a > 1]), 0, "b") == "runs.csv, row 5, column b"


@given(
    values=st.lists(st.tuples(*[st.integers(-(10**9), 10**9).map(lambda whole: whole / 100)] * 2), min_size=1),
    dialect=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", "|."]),
    title=st.sampled_from(["", "Shaker 2\n", "Flasks, 30 °C; May\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_dialect_gives_the_same_numbers(tmp_path_factory, values, dialect, title, line_end, encoding):
    separator, mark = dialect
    lines = [f"a (µM){separator}b"] + [separator.join(f"{x:.2f}".replace(".", mark) for x in row) for row in values]
    path = tmp_path_factory.getbasetemp() / "dialect.txt"
    path.write_bytes((title + line_end.join(lines)).encode(encoding))
    np.testing.assert_array_equal(fp.read_table(path)[["a", "b"]], values)


@given(st.text("ab01.,;\t\n\"'<±(%)-e #", max_size=80))
def test_any_text_is_a_table_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        table = fp.read_table(path)
    except fp.InputError as error:
        assert "any.csv" in str(error)
    else:
        assert table.columns.is_unique
        assert not np.isinf(table.select_dtypes("float").to_numpy()).any()

import codecs
import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamheal.csv_import.cells import BLANKS
from streamheal.csv_import.sheet import MAX_VALUE_CHARACTERS, Sheet
from streamheal.csv_import.source import ImportFile
from streamheal.csv_import.text import MAX_ROW_CHARACTERS
from tests.support.sheets import LOAD, row, sheet

SQL = 'SELECT "id", total; -- café\n\n  FROM orders\tWHERE a | b'
ROWS = [row(Description="Prix en € \u2013 été", SQL=SQL), row(job="other", Owner="data, ops")]
CLEAN = sheet(*ROWS)
HEADER, BODY = CLEAN.split("\n", 1)
SPACED = " , ".join(HEADER.split(",")) + "\n" + BODY.replace("Table,", "\xa0Table , ").replace(',"', ',  "')

FORMS = {
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 with no BOM": CLEAN.encode("utf-16-le"),
    "UTF-16, big-endian with no BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Excel's Unicode text": sheet(*ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "semicolons": sheet(*ROWS, delimiter=";"),
    "tabs": sheet(*ROWS, delimiter="\t"),
    "bars": sheet(*ROWS, delimiter="|"),
    "a sep= line": "sep=;\n" + sheet(*ROWS, delimiter=";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "a title": 'Lineage; Q3,,,\n"Source Type, and more\n\n' + CLEAN,
    "blank rows": f"\n,,,\n{HEADER}\n\n , ,\n{BODY},,,,,,,,,,,,,,,,,,,,,\n\n",
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "a repeated header": f"{CLEAN}\ufeff{HEADER}\n",
    "upper-case headers": f"{HEADER.upper().replace('OWNER', 'Owner')}\n{BODY}",
    "underscores": f"{HEADER.lower().replace(' ', '_').replace('owner', 'Owner')}\n{BODY}",
    "a wrapped header": CLEAN.replace("Source Type", '"Source\nType"'),
    "another order": sheet(*ROWS, columns=HEADER.split(",")[::-1]),
    "an empty first column": sheet(*ROWS, columns=["", *HEADER.split(",")]),
    "empty last columns": sheet(*ROWS, columns=[*HEADER.split(","), "", " "]),
    "short rows": CLEAN.replace('b",\n', 'b"\n'),
    "stray spaces": SPACED.replace('b",', 'b" ,').replace('ops"', 'ops" '),
    "every cell quoted": sheet(*ROWS, quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(imported, form):
    assert FORMS[form] not in (CLEAN, CLEAN.encode())
    result = imported(FORMS[form])
    assert result.items == imported(CLEAN).items
    *warnings, counts = result.stderr.splitlines()
    assert (len(warnings), counts) == ("1252" in form, "2 linked, 0 healed, 0 created, 0 skipped, 0 failed")


def test_quoted_sql_keeps_its_lines_and_its_quotes(imported):
    model = imported(CLEAN.replace("\n", "\r\n").encode("cp1252")).model
    assert model.aspect(LOAD, "dataTransformLogic")["transforms"][0]["queryStatement"]["value"] == SQL
    assert model.aspect(LOAD, "dataJobInfo")["description"] == "Prix en € \u2013 été"


@given(st.lists(st.text(' ab,;\t|"\né'), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_wrote_is_read_back(notes, separator):
    text = sheet(*(row(Note=note) for note in notes), delimiter=separator)
    rows = list(Sheet(ImportFile("test", io.BufferedReader(io.BytesIO(text.encode())))))
    assert [(each.number, each.extras.get("Note", ""), each.faults) for each in rows] == [
        (number, note.strip(BLANKS), ()) for number, note in enumerate(notes, 2)
    ]


@pytest.mark.parametrize(("separator", "given"), [("^", "^"), ("\t", "tab"), ("\t", r"\t"), ("]", "]")])
def test_the_separator_can_be_given(imported, separator, given):
    assert imported(sheet(*ROWS, delimiter=separator), "--separator", given).items == imported(CLEAN).items


def test_a_given_separator_is_not_second_guessed(refused):
    assert "has no header in its first 100 lines: check --separator" in refused(CLEAN, "--separator", ";")


def test_another_encoding_can_be_given(imported):
    model = imported(sheet(row(Description="Заказы")).encode("cp1251"), "--encoding", "cp1251").model
    assert model.aspect(LOAD, "dataJobInfo")["description"] == "Заказы"


def test_a_header_names_all_that_is_missing_or_doubled(refused):
    said = refused(CLEAN.replace("Source Name", "source_type").replace("Target Identity", "Target"))
    assert "the column Source Name is missing" in said
    assert "the column Target Identity is missing" in said
    assert "the column 'Source Type' is there twice" in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no header"),
        (bytes(range(256)) * 50, "has no header"),
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed with gzip"),
    ],
    ids=["empty", "binary", "workbook", "gzip"],
)
def test_what_is_no_sheet_is_refused_with_the_cause(refused, content, cause):
    assert cause in refused(content)


def test_a_header_alone_imports_nothing(imported):
    assert imported([]).items == []


def test_a_row_is_numbered_as_a_spreadsheet_shows_it(refused):
    said = refused("Title\n\n" + sheet(row(SQL="a\nb\nc"), row(Target_Name="")))
    assert "error: row 5 (line 7), column 'Target Name': is empty" in said


def test_an_unquoted_separator_is_an_error_not_a_shift(refused):
    said = refused(sheet(row(SQL="x")).replace(",x", ",SELECT a, b"))
    assert "row 2, column '16': 'b' has no header; a value that holds ',' needs quotes" in said


def test_text_after_a_quote_fails_its_row_alone(imported):
    result = imported(sheet(row(SQL="x"), row(job="b")).replace(",x", ',"db"."t"'), "--no-fail-on-errors")
    assert "row 2, column 'SQL': a quote is never closed, or text follows it" in result.stderr
    assert result.counts == "1 linked, 0 healed, 0 created, 0 skipped, 1 failed"


@pytest.mark.parametrize("later", ["plain", "quoted, too"])
def test_an_open_quote_never_swallows_rows(refused, later):
    said = refused(sheet(row(SQL="x"), row(SQL=later)).replace(",x", ',"SELECT'), "--no-fail-on-errors")
    assert "row 2, column 'SQL': a quote is never closed" in said
    assert "cannot be read past that row, so nothing was written" in said


@pytest.mark.parametrize("unit", ["x", "x" * 99 + "\n"], ids=["one line", "many lines"])
def test_a_row_past_the_limit_stops_the_import(refused, unit):
    said = refused([row(SQL=unit * (MAX_ROW_CHARACTERS // len(unit) + 1))], "--no-fail-on-errors")
    assert "row 2, column 'SQL': the row is longer than 1,048,576 characters" in said


@pytest.mark.parametrize(
    ("value", "cause"),
    [(b"a\x81", "has lost a character"), (b"x" * (MAX_VALUE_CHARACTERS + 1), "is longer than 262,144")],
    ids=["undecodable", "long"],
)
def test_a_bad_optional_value_fails_the_import_or_is_left_out(imported, refused, value, cause):
    content = sheet(row(Note="@", Owner="ops")).encode().replace(b"@", value)
    assert cause in refused(content)
    result = imported(content, "--no-fail-on-errors")
    assert "row 2, column 'Note'" in result.stderr
    assert result.model.aspect(LOAD, "dataJobInfo")["customProperties"] == {"Owner": "ops"}


def test_an_undecodable_identity_creates_nothing(imported):
    result = imported(sheet(row("hive:db/t@")).encode().replace(b"@", b"\x81"), "--no-fail-on-errors")
    assert (result.items, result.counts) == ([], "0 linked, 0 healed, 0 created, 0 skipped, 1 failed")


def test_values_under_no_header_are_not_dropped_silently(imported):
    result = imported(sheet(row() | {"": "1"}, columns=["", *row()]))
    assert "warning: column 1 has no header, so its values are not imported" in result.stderr

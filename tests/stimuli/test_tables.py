import csv
import json
import math
import random
import re
import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import (
    find_column,
    read_table,
    to_numbers,
    write_delimited_rows,
    write_spreadsheet,
    write_table,
)

REQUIRED = ("target", "response")
EXPECTED_ROWS = [["bead", "null"], ["bad", ""], ["café", "well, true"]]
CLEAN = 'target,response\nbead,null\nbad,\ncafé,"well, true"\n'
FORMS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\ntarget;response\nbead;null\nbad;\ncafé;well, true\n",
    "tabs": "target\tresponse\nbead\tnull\nbad\ncafé\twell, true",
    "title": "Pilot, second day\n\n" + CLEAN,
    "spaces": '"Target", "RESPONSE"\n bead , null\nbad, \ncafé, "well, true"\n',
    "empty rows and columns": ',target,response,\n,bead,null,\n,,,\n\n,bad,,\n,café,"well, true",,\n',
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "joined": CLEAN.replace("bad,", "target,response\nbad,"),
}


def save_text(directory, text, name="table.csv"):
    (directory / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return directory / name


@pytest.mark.parametrize("form", FORMS)
def test_read_table_any_form_equals_clean_form(tmp_path, form):
    frame = read_table(save_text(tmp_path, FORMS[form]), REQUIRED)
    assert (list(frame.columns), frame.to_numpy().tolist()) == (list(REQUIRED), EXPECTED_ROWS)


def test_read_table_index_is_spreadsheet_row_number(tmp_path):
    frame = read_table(save_text(tmp_path, 'Title\n\ntarget,response\na,"two\nlines"\n\nb, raw \n'), REQUIRED)
    assert frame["response"].to_dict() == {4: "two\nlines", 6: " raw "}


def test_read_table_known_columns_get_callers_spelling(tmp_path):
    frame = read_table(
        save_text(tmp_path, "Target,Response,RT (ms),SNR dB\na,b,1,2"), REQUIRED, known=["rt_ms"]
    )
    assert list(frame.columns) == ["target", "response", "rt_ms", "SNR dB"]
    assert (find_column(frame, "snr_db"), find_column(frame, "age")) == ("SNR dB", None)


def test_read_table_without_required_columns_uses_first_full_row(tmp_path):
    frame = read_table(save_text(tmp_path, "Pilot\n;a;b\n1;2,5;3,5\n"))
    assert frame.to_dict("list") == {"column_1": ["1"], "a": ["2,5"], "b": ["3,5"]}


def test_read_table_alternative_layout_is_matched(tmp_path):
    path = save_text(tmp_path, "Zone Type;Response\nx;y\n")
    frame = read_table(path, REQUIRED, alternatives=[("trial_type", "rt"), ("zone_type", "response")])
    assert frame.attrs["required"] == ("zone_type", "response")


def test_read_table_drops_totals_but_keeps_word_total(tmp_path):
    assert len(read_table(save_text(tmp_path, "id,target,response,rt\n1,a,b,5\nTotal,,,5\n"), REQUIRED)) == 1
    assert len(read_table(save_text(tmp_path, "target,response,rt\na,b,5\ntotal,,5\n"), REQUIRED)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        pytest.param("target,response" + "," * 16_383, "more than 16,384 columns", id="wide"),
        ("word;answer\na;b\n", "no header with the columns 'target' and 'response'.*'word', 'answer'"),
        ("target,response,Response\na,b,c\n", "two columns are named 'response'"),
        ("target,response\na,b\nc,well, no\n", "row 3: 'no' is beyond"),
        ('target,response\na,"b\nc,d\ne,"f\n', "row 2: a cell opens with a quotation mark"),
        ("target,response,rt\na,b,5\nTotal,,5\n", "row 3 starts with 'Total'"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_read_table_invalid_table_names_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save_text(tmp_path, text), REQUIRED)


@pytest.mark.parametrize("name", ["table.xlsx", "table.json", "table.jsonl"])
def test_read_table_damaged_file_names_file(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(save_text(tmp_path, CLEAN, name), REQUIRED)


def test_read_table_workbook_with_title_and_merged_cells_is_parsed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "Notes"
    sheet = workbook.create_sheet()
    for row in (
        [],
        [None, "Pilot"],
        [None, "Id", "Target", "Response"],
        [None, 7, "a", True],
        [None, None, "b", 2],
    ):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx", REQUIRED)
    assert frame.T.to_dict("list") == {4: ["7", "a", "true"], 5: ["7", "b", "2"]}

    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="2 sheets"):
        read_table(tmp_path / "book.xlsx", REQUIRED)


def test_read_table_json_keeps_nested_and_empty_values(tmp_path):
    records = [{"target": "a", "response": {"Q0": "é"}}, {"target": "b", "response": None}, {"target": "c"}]
    for name, text in [
        ("list.json", json.dumps(records)),
        ("wrapped.json", json.dumps({"version": 1, "trials": records})),
        ("lines.jsonl", "\n".join(map(json.dumps, records)) + "\n\n"),
    ]:
        frame = read_table(save_text(tmp_path, text, name), REQUIRED)
        assert frame["response"].to_dict() == {1: '{"Q0":"é"}', 2: "", 3: ""}


@given(
    st.lists(st.text(' ,;\t"\r\n|=-é0nul', max_size=6), min_size=1, max_size=5),
    st.sampled_from(["csv", "tsv", "json"]),
)
def test_write_table_any_response_round_trips(tmp_path_factory, responses, suffix):
    path = tmp_path_factory.getbasetemp() / f"answers.{suffix}"
    write_table(path, pd.DataFrame({"target": "bad", "response": responses}))
    assert read_table(path, REQUIRED)["response"].tolist() == responses


def test_read_table_many_blocks_keeps_rows_and_row_numbers(tmp_path):
    text = CLEAN + "bead,bid\n" * 30_000
    path = save_text(tmp_path, text)
    assert read_table(path, REQUIRED).loc[:4].to_numpy().tolist() == EXPECTED_ROWS
    with pytest.raises(InputError, match="row 30005"):
        read_table(save_text(tmp_path, text + "a,b,c\n"), REQUIRED)


def test_write_spreadsheet_escapes_formulas(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@é", "-5", "-5 dB", None], "n": [-1, 2, 3, 4, 5]})
    write_spreadsheet(tmp_path / "safe.csv", frame)
    lines = (tmp_path / "safe.csv").read_text("utf-8").splitlines()
    assert lines == ["\ufeff'=name,n", "'=1+1,-1", "'@é,2", "-5,3", "'-5 dB,4", ",5"]
    write_spreadsheet(tmp_path / "safe.xlsx", frame)
    assert openpyxl.load_workbook(tmp_path / "safe.xlsx").active["A2"].data_type == "s"
    for name in "safe.csv", "safe.xlsx":
        assert read_table(tmp_path / name).iloc[:, 0].tolist() == ["=1+1", "@é", "-5", "-5 dB", ""]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, text) for text in ("-3", "+3", "-2.5", "-2,5", "-.5", "-1e-05", "'tis", "'em", "'", "a-b")),
        *(
            (text, f"'{text}")
            for text in ("=1", "-5 dB", "-1+1", "@a", "  =1", "\ta", "\uff1d1", "'=1", "'-3")
        ),
        ("a;=1", "a;'=1"),
        ("a\n+b", "a\n'+b"),
    ],
)
def test_write_table_escapes_only_formulas_unless_raw(tmp_path, text, expected):
    for raw, expected_cell in ((False, expected), (True, text)):
        write_table(tmp_path / "table.csv", pd.DataFrame({"response": [text], "snr_db": [-2.5]}), raw=raw)
        assert read_cells(tmp_path / "table.csv")[1] == [expected_cell, "-2.5"]


def read_cells(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def generate_texts(seed, text_count=2000):
    rng = random.Random(seed)
    characters = "'''==+--@\uff1d\uff0b\uff0d\uff20  \u00a0\t\r\n;,\"13.ea"
    return ["".join(rng.choices(characters, k=rng.randrange(7))) for _ in range(text_count)]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "xlsx"])
def test_write_table_random_formula_like_text_round_trips(tmp_path, suffix):
    texts, path = generate_texts(seed=1), tmp_path / f"table.{suffix}"
    frame = pd.DataFrame({"target": "bad", "response": texts, "=label": texts})
    for write in (write_table, write_spreadsheet):
        write(path, frame)
        table = read_table(path, REQUIRED)
        assert table["response"].tolist() == texts
        assert table["=label"].tolist() == [text.strip() for text in texts]


def test_write_delimited_rows_random_text_equals_write_table_and_starts_no_formula(tmp_path):
    rows = [["bad", text, -1.5, None] for text in generate_texts(seed=2)]
    header, path = [*REQUIRED, "-x", "empty"], tmp_path / "streamed.csv"
    assert write_delimited_rows(path, [[header], rows[:7], rows[7:]]) == len(rows) + 1
    write_table(tmp_path / "frame.csv", pd.DataFrame(rows, columns=header))
    assert path.read_bytes() == (tmp_path / "frame.csv").read_bytes()
    for separator in ",;\t":
        for cell in (cell for row in read_cells(path, separator) for cell in row):
            if unicodedata.normalize("NFKC", cell).lstrip(" ").startswith(tuple("=+-@")):
                assert re.fullmatch(r"\s*[+-][\d.,e+-]+ *", cell), (separator, cell)


def test_read_table_escape_after_padding_is_removed(tmp_path):
    table = read_table(save_text(tmp_path, "target,condition\nbad, '-5 dB \n"))
    assert table["condition"].tolist() == ["-5 dB"]


def test_read_table_csv_saved_again_as_workbook_removes_escapes(tmp_path):
    texts = ["=1+1", "'=1+1", "'tis", "-5 dB"]
    write_table(tmp_path / "table.csv", pd.DataFrame({"target": "bad", "response": texts}))
    workbook = openpyxl.Workbook()
    for row in read_cells(tmp_path / "table.csv"):
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx", REQUIRED)["response"].tolist() == texts


def parse_cells(*cells):
    return to_numbers(pd.Series(cells, range(2, 2 + len(cells)), name="rt_ms", dtype=str), "a.csv").tolist()


def test_to_numbers_infers_decimal_mark_from_column():
    assert parse_cells("812,5", "1,250", "1.204,25", "\u22125") == [812.5, 1.25, 1204.25, -5]
    assert parse_cells("812.5", "1,250", "1e3", "1 000") == [812.5, 1250, 1000, 1000]
    assert parse_cells("1.500E+03") == parse_cells("1,500E+03") == [1500]
    assert parse_cells("812.250") == [812.25]
    assert all(map(math.isnan, parse_cells("", "NA", "null")))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "1", "fast"], "a.csv, row 4: rt_ms is 'fast', which is not a number"),
        (["812", "1,250"], "row 3.*decimal mark or a thousands separator"),
        (["812", "1.250"], "row 3.*decimal mark or a thousands separator"),
        (["1.5", "2,5"], "row 3.*another decimal mark"),
    ],
)
def test_to_numbers_invalid_cell_names_row(cells, message):
    with pytest.raises(InputError, match=message):
        parse_cells(*cells)

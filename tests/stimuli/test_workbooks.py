import math
import zipfile

import openpyxl
import pandas as pd
import pytest
import python_calamine
from hypothesis import given, settings
from hypothesis import strategies as st

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import read_table, write_spreadsheet, write_table

REQUIRED = ("target", "response")
FRAGMENTS = [
    "\0",
    "\x0b",
    "\uffff",
    "\ufffe",
    "\r",
    "\n",
    "\t",
    " ",
    "_x0041",
    "_",
    "x005F_",
    "=",
    "<&",
    "é",
    "😀",
    "#N/A",
]


@pytest.mark.slow
@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join), min_size=10, max_size=30))
def test_write_table_workbook_round_trips_any_storable_text(tmp_path_factory, responses):
    path = tmp_path_factory.getbasetemp() / "responses.xlsx"
    responses = [
        response if response.strip() else "" for response in responses
    ]  # a blank cell reads as empty
    write_table(path, pd.DataFrame({"target": "bad", "response": responses}))
    assert read_table(path, REQUIRED)["response"].tolist() == responses
    assert openpyxl.load_workbook(path).active.max_row == len(responses) + 1  # its XML parser is strict


def test_write_table_workbook_keeps_extreme_values(tmp_path):
    values = [math.inf, -math.inf, 2**63 - 1, pd.Timestamp("2026-01-02 03:04Z"), "a" * 32_767, 0.5]
    write_table(tmp_path / "a.xlsx", pd.DataFrame({"target": "bad", "response": values}))
    assert read_table(tmp_path / "a.xlsx", REQUIRED)["response"].tolist() == list(map(str, values))


@pytest.mark.parametrize("write", [write_table, write_spreadsheet])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("a" * 32_768, "32,768 characters"),
        ("😀" * 16_384, "32,768 characters"),
        ("\ud83d", r"U\+D83D"),
    ],
    ids=range(3),
)
def test_write_workbook_unstorable_cell_names_it_and_writes_nothing(tmp_path, write, cell, message):
    with pytest.raises(InputError, match=rf"row 3: .*'response' .*{message}.*\.csv"):
        write(tmp_path / "a.xlsx", pd.DataFrame({"response": ["bad", cell]}, dtype=object))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sheet_name", ["Sheet", "Notes"])
def test_read_table_distant_cell_allocates_no_dense_sheet(tmp_path, monkeypatch, sheet_name):
    workbook = openpyxl.Workbook()
    for row in [None, "Id", "Target", "Response"], [None, 7, "a", True], [None, None, "b", 2.5]:
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    workbook.create_sheet("Notes")["A1"] = "Pilot"
    workbook[sheet_name]["XFD20000"] = " "
    workbook.save(tmp_path / "a.xlsx")
    monkeypatch.delattr(python_calamine, "CalamineWorkbook")
    frame = read_table(tmp_path / "a.xlsx", REQUIRED)
    assert frame.T.to_dict("list") == {2: ["7", "a", "true"], 3: ["7", "b", "2.5"]}


def write_ods(path, rows):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    xml = "".join(
        f'<table:table-row table:number-rows-repeated="{repeat_count}">'
        + "".join(
            f'<table:table-cell table:number-columns-repeated="{cell}"/>'
            if isinstance(cell, int)
            else f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
            for cell in cells
        )
        + "</table:table-row>"
        for repeat_count, cells in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><table:table table:name="A">{xml}</table:table>'
            "</office:document-content>",
        )


def test_read_table_ods_rejects_distant_cell_but_not_empty_padding(tmp_path):
    rows = [(1, [*REQUIRED, 1000]), (1, ["bad", "bed", 1000]), (50_000, [1002])]
    write_ods(tmp_path / "a.ods", rows)
    assert read_table(tmp_path / "a.ods", REQUIRED).to_numpy().tolist() == [["bad", "bed"]]
    write_ods(tmp_path / "a.ods", [*rows, (1, [99, "x"])])
    with pytest.raises(InputError, match="row 50,003 and column 100"):
        read_table(tmp_path / "a.ods", REQUIRED)

"""Small files that would unpack to many gigabytes are refused by a process that may not have that much."""

import gzip
import sys
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tests.helpers import python, table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

READ_UNDER_CAP = """import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2_500_000_000,) * 2)  # Arrow reserves 1 GB at once
from data_utils.errors import DataError
from data_utils.formats.tables import read_table
try:
    print(len(list(read_table(sys.argv[1]).records)), "rows")
except DataError as error:
    print(error)"""
SHEET = "<worksheet><sheetData>{}</sheetData></worksheet>"


def workbook(path, rows, shared="x"):
    """Rows of raw XML, which can refer to the shared strings `text` and `shared`."""
    openpyxl.Workbook().save(empty := path.with_suffix(".zip"))
    parts = {
        "xl/worksheets/sheet1.xml": SHEET.format(f'<row r="1"><c r="A1" t="s"><v>0</v></c></row>{rows}'),
        "xl/sharedStrings.xml": f"<sst><si><t>text</t></si><si><t>{shared}</t></si></sst>",
    }
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in ({name: source.read(name) for name in source.namelist()} | parts).items():
            target.writestr(name, content)


def repeated_in_workbook(path, length=1_000_000, rows=5000):
    workbook(
        path, "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>1</v></c></row>' for n in range(2, rows + 2)), "x" * length
    )


def repeated_in_parquet(path, length=9_000_000, rows=5000):
    column = pyarrow.DictionaryArray.from_arrays([0] * rows, ["x" * length])
    pyarrow.parquet.write_table(
        pyarrow.table({"text": column}), path, store_schema=False, dictionary_pagesize_limit=10**8, compression="zstd"
    )


TOO_LARGE = "200 times its size"
FILES = {
    "repeated.xlsx": (repeated_in_workbook, "limit of 2 GB"),
    "repeated.parquet": (repeated_in_parquet, TOO_LARGE),
    "corner.xlsx": (lambda path: workbook(path, '<row><c r="XFD1048576"><v>1</v></c></row>'), "column 16,384"),
    "unnamed-cells.xlsx": (
        lambda path: workbook(path, f'<row r="1048576">{"<c><v>1</v></c>" * 9000}</row>'),
        "column 9,000 and row 1,048,576",
    ),
    "lines.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"text\n" * 10**7) * 100), TOO_LARGE),
    "line.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"x" * 10**7) * 500), "a line over"),
    "deep.jsonl": (lambda path: path.write_text('{"text": ' + "[" * 10**6 + "]" * 10**6 + "}"), "nest"),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_refused_under_a_cap_on_memory(tmp_path, name):
    write, cause = FILES[name]
    write(path := tmp_path / name)
    assert cause in python("-c", READ_UNDER_CAP, path, OMP_NUM_THREADS=1).stdout.replace(str(path), "")


@pytest.mark.parametrize("name", ["repeated.xlsx", "repeated.parquet"])
def test_ordinary_repetition_is_read(tmp_path, name):
    FILES[name][0](tmp_path / name, 2000, 1000)
    assert table(tmp_path / name) == [{"text": "x" * 2000}] * 1000

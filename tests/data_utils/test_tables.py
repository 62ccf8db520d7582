import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_utils.errors import DataError
from data_utils.tables import read_table
from tests.helpers import write_csv

CELLS = st.sampled_from(["None", "NA", "007", '"', '"open', "a,b", "a\tb", "a\nb", "1.0", "=1+1"]) | st.text(
    st.characters(exclude_categories=["Cs", "Cc"]), max_size=8
)
HEADER = ["id", "text", "label"]


def cells(path, **options):
    table = read_table(path, **options)
    return [table.columns, *(row for _, row in table.records)]


@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6))
@pytest.mark.parametrize("form", ["comma.csv", "semicolon.csv", "a.tsv", "a.jsonl", "a.parquet", "a.csv.gz"])
def test_any_table_is_read_back_unchanged(tmp_path_factory, form, rows):
    path, rows = tmp_path_factory.getbasetemp() / form, [[f"{number:03}", *row] for number, row in enumerate(rows)]
    objects = [dict(zip(HEADER, row, strict=True)) for row in rows]
    if form == "a.jsonl":
        path.write_text("".join(json.dumps(one, ensure_ascii=False) + "\n" for one in objects), "utf-8")
    elif form == "a.parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), path)
    else:
        write_csv(path, [HEADER, *rows], delimiter={"semicolon.csv": ";", "a.tsv": "\t"}.get(form, ","))
        if form.endswith(".gz"):
            path.write_bytes(gzip.compress(path.read_bytes()))
    assert cells(path) == [HEADER, *rows]


def test_stray_quotes_in_a_tsv_file_swallow_no_rows(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tlabel\n"He left\t1\nShe stayed\t0\nsaid he"\t1\n')
    assert cells(tmp_path / "a.tsv")[1:] == [['"He left', "1"], ["She stayed", "0"], ['said he"', "1"]]


@pytest.mark.parametrize(("stored", "flag"), [("utf-8-sig", None), ("utf-16", None), ("gb18030", "gb18030")])
def test_encodings(tmp_path, stored, flag):
    (tmp_path / "a.csv").write_bytes("文本,标签\r\n好吃,1\r\n".encode(stored))
    assert cells(tmp_path / "a.csv", encoding=flag) == [["文本", "标签"], ["好吃", "1"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"text,label\ncaf\xe9,1\n", "--encoding"),
        ("a.tsv", b"text\tlabel\na\t1\nb\tc\t0\n", "line 3 has 3 cells"),
        ("a.csv", b'text,label\n"a,b",1\n"open,0\nc,1\n', "line 3"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2"),
        ("a.parquet", b"PAR1", "not a whole Parquet"),
        ("a.csv.gz", gzip.compress(b"text,label\na,1\n")[:-9], "Cannot read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        cells(tmp_path / name)

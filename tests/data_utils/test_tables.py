import gzip
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_utils.errors import DataError
from data_utils.formats import limits
from data_utils.formats.tables import read_table
from tests.helpers import SAMPLES, write_csv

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
        ("a.csv", "text,label\n好吃,1\n很好,1\n".encode() + b"caf\xe9,1\n", "UTF-8, except in lines such as 'caf"),
        ("a.csv", b"PK\3\4\x14\0\0\0\x08\0" * 20, "rename it to .xlsx"),
        ("a.jsonl", b"", "is empty"),
        ("a.jsonl", b'{"a": ' + b"[" * 101 + b"]" * 101 + b"}", "nested deeper"),
        ("a.json", b"[" * 100_000, "nested deeper"),
        ("a.json", b'[{"a": 1}, 2]', "item 2"),
        ("a.tsv", b"text\tlabel\na\t1\nb\tc\t0\n", "line 3 has 3 cells"),
        ("a.csv", b'text,label\n"a,b",1\n"open,0\nc,1\n', "line 3"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2"),
        ("a.parquet", b"PAR1", "not a whole Parquet"),
        ("a.csv.gz", gzip.compress(b"text,label\na,1\n")[:-9], "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        cells(tmp_path / name)


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1252", "Le café était fermé|Nous sommes allés à la plage|Très bon séjour|L’hôtel est bien situé"),
        ("latin-1", "Die Straße ist für größere Fahrzeuge gesperrt."),
        ("latin-1", "¿Dónde está la estación? El niño llegó mañana."),
        ("cp1252", "The café is near the station.|It’s “fine” – €5"),
        ("cp949", "배송이 너무 늦었습니다|음식이 맛있어요"),
        ("euc_jp", "配達がとても遅かったです|料理は美味しかった"),
        ("cp932", "配達がとても遅かったです|料理は美味しかった"),
        ("big5", "送貨速度很慢|這家餐廳的東西很好吃"),
        ("cp1250", "Przesyłka dotarła uszkodzona|Świetna obsługa i miły właściciel"),
        ("cp1254", "Kargo çok geç geldi|Ürün güzel ama fiyatı yüksek, beğenmedim"),
        ("cp1251", "Доставка была быстрой|Еда очень вкусная"),
        ("utf-16-le", "No mark|at the start"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_the_encoding_is_found(tmp_path, encoding, texts):
    rows = [["text", "label"], *([text, "1"] for text in texts.split("|"))]
    (tmp_path / "a.csv").write_bytes(write_csv(tmp_path / "b.csv", rows).read_bytes().decode().encode(encoding))
    assert cells(tmp_path / "a.csv") == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
@pytest.mark.parametrize("last", [1, 100_000])
def test_the_encoding_is_found_after_megabytes_of_ascii(tmp_path, encoding, last):
    (tmp_path / "a.txt").write_bytes(("text\n" + "plain\n" * 400_000 + "Еда очень вкусная\n" * last).encode(encoding))
    assert cells(tmp_path / "a.txt")[-1] == ["Еда очень вкусная"]


@pytest.mark.parametrize("lines", [8, 121])
def test_chinese_text_is_recognised(tmp_path, lines):
    text = "".join((SAMPLES / "reviews_zh.csv").read_text("utf-8").splitlines(keepends=True)[:lines])
    (tmp_path / "a.csv").write_bytes(text.encode("gb18030"))
    assert cells(tmp_path / "a.csv") == cells(SAMPLES / "reviews_zh.csv")[:lines]


TITLES = st.lists(
    st.sampled_from([[], ["", "", ""], ["Reviews, May"], ["Report", "", ""], ["# by; me"], ["Exported", "2024"]]),
    max_size=3,
)


@given(
    title=TITLES,
    rows=st.lists(st.tuples(CELLS.map(str.strip), CELLS.map(str.strip)), min_size=1, max_size=4),
    below=st.integers(0, 2),
)
@pytest.mark.parametrize("form", [",", ";", "\t", "xlsx"])
def test_titles_above_and_empty_rows_below_change_nothing(tmp_path_factory, form, title, rows, below):
    path = tmp_path_factory.getbasetemp() / ("titled.xlsx" if form == "xlsx" else "titled.csv")
    rows = [[" ID", "Text ", "LABEL"], *([f"{number:03}", *row] for number, row in enumerate(rows))]
    whole = [*title, *rows, *[["", "", ""]] * below]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for line, row in enumerate(whole, 1):
            for column, text in enumerate(row, 1):
                book.active.cell(line, column, text or None).data_type = "s" if text else "n"
        book.save(path)
    else:
        write_csv(path, whole, delimiter=form)
    assert cells(path) == [["ID", "Text", "LABEL"], *rows[1:]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sep=;\nleft;right\na,b;c\n", [["left", "right"], ["a,b", "c"]]),
        ('text, label\n"a, b", 1\n', [["text", "label"], ["a, b", "1"]]),
        ("My data\nleft,right\na,b\nc,d\n", [["left", "right"], ["a", "b"], ["c", "d"]]),
        (",body copy\n0,a\n1,b\n", [["", "body copy"], ["0", "a"], ["1", "b"]]),
        ("Reviews of May\n\ntext\ngood\n", [["text"], ["good"]]),
        ("text\na; b\nc; d\n", [["text"], ["a; b"], ["c; d"]]),
        ("faq\na; b\nc\nd\n", [["faq"], ["a; b"], ["c"], ["d"]]),
        ("left,right\ntext,score\na,b\n", [["left", "right"], ["text", "score"], ["a", "b"]]),
        ("Score\nid,text,label\n1,a,b\n", [["id", "text", "label"], ["1", "a", "b"]]),
    ],
)
def test_the_header_is_found(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    assert cells(tmp_path / "a.csv") == expected


def test_a_json_array_and_a_file_without_a_header(tmp_path):
    (tmp_path / "a.json").write_text('[\n {"text": "a", "label": 1},\n {"text": "b"}\n]')
    (tmp_path / "a.csv").write_text("a;1\nb;\n")
    expected = [["text", "label"], ["a", "1"], ["b", ""]]
    assert cells(tmp_path / "a.json") == cells(tmp_path / "a.csv", columns=["text", "label"]) == expected


def test_files_over_a_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_OF_RATIO", 10**6)
    monkeypatch.setattr(limits, "LONGEST_LINE", 2 * limits.LONGEST_CELL)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"text\n" * 10**6))
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 10**7)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(tmp_path / "corner.xlsx")
    (tmp_path / "cell.csv").write_text(f"text,label\n{'x' * (limits.LONGEST_CELL + 1)},1\n")
    (tmp_path / "cell.jsonl").write_text(json.dumps({"text": "x" * (limits.LONGEST_CELL + 1)}))
    (tmp_path / "line.csv").write_text("x" * 3 * limits.LONGEST_CELL)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.LARGEST_FILE + 1)
    messages = {
        "bomb": "200 times its size",
        "corner": "column 16,384 and row 1,048,576",
        "cell": "a cell over the limit",
    }
    for path in tmp_path.iterdir():
        with pytest.raises(
            DataError, match=(messages | {"line": "a line over", "huge": "8 GB"})[path.name.partition(".")[0]]
        ):
            cells(path)


def test_half_an_emoji_becomes_the_replacement_character(tmp_path):
    (tmp_path / "a.jsonl").write_text(r'{"text": "\ud83d\ude00 \ud83d"}')
    assert cells(tmp_path / "a.jsonl")[1] == ["😀 \ufffd"]

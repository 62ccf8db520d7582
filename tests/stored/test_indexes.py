"""An index of every format opens whole. If this fails, mend the code, not the archives."""

import os
import sqlite3
import tarfile
from contextlib import closing

import pandas as pd
import pytest

import pairlab
from pairlab import Index, PairlabError
from tests.fixtures.make_indexes import COLUMNS, TEXTS, answers
from tests.fixtures.make_taught_index import ROWS
from tests.helpers import ROOT, read_json


@pytest.fixture(params=[1, 2])
def stored(request, tmp_path):
    with tarfile.open(ROOT / f"tests/fixtures/indexes_format_{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def open_index(stored, name):
    return Index.open(stored / name, bi_model_name_or_path=stored / "tiny", max_vetoed=0)


def assert_answers_as_it_did(index, expected):
    """Scores are the present matcher's. What must stay is the duplicate that each query had."""
    found, then = pd.DataFrame(answers(index, product=1)), pd.DataFrame(expected["answers"])
    then["id_2"] = then["id_2"].str.removesuffix(".0")
    assert len(index) == expected["size"]
    columns = ["row_1", "id_2", "text_2", "duplicate"]
    now, before = (
        pairs[pairs["duplicate"]].drop_duplicates("row_1")[columns].values.tolist() for pairs in (found, then)
    )
    assert len(before) > 10
    assert [match for match in now if match in before] == before


@pytest.mark.parametrize("name", COLUMNS)
def test_it_answers_as_it_did_untouched_and_also_after_a_change(stored, name):
    expected = read_json(stored / "expected.json")[name]
    folder = stored / name
    before = (folder / "index.sqlite").read_bytes()
    os.utime(folder, (0, 0))
    index = open_index(stored, name)
    assert_answers_as_it_did(index, expected)
    assert (folder / "index.sqlite").read_bytes() == before
    assert folder.stat().st_mtime == 0  # no file was made either, so a read-only folder will do

    row = {column: cells[0] for column, cells in COLUMNS[name].items()} | {"text": "Mail is slow"}
    assert index.add([row | dict.fromkeys(row.keys() & {"ticket", "index", "id"}, 99)]) == 1
    index.remove(10 if name == "no_ids" else 99)
    assert_answers_as_it_did(open_index(stored, name), expected)

    index.add([row])
    assert len(index) == expected["size"] + (name in ("no_ids", "counter"))


def test_the_file_that_it_was_built_from_is_recognised_in_another_order(stored):
    flags = {"bi_model_name_or_path": stored / "tiny", "max_vetoed": 0}
    summary = pairlab.mine(TEXTS[5::-1], index_dir=stored / "no_ids", **flags).attrs["summary"]
    assert "rows are in 1 groups" in summary
    assert "Added 0 records" in summary


@pytest.mark.parametrize("change", ["vector = zeroblob(3)", "fields = '[\"cut'"])
def test_damage_is_reported_and_is_not_migrated(stored, change):
    with closing(sqlite3.connect(stored / "named_ids/index.sqlite")) as database, database:
        database.execute(f"UPDATE records SET {change} WHERE id = 'T-2'")
    index = open_index(stored, "named_ids")
    with pytest.raises(PairlabError, match="is damaged"):
        index.add([{"ticket": "T-2", "text": "Mail is slow"}])
    with pytest.raises(PairlabError, match="is damaged"):
        index.query(["Mail is slow"])


@pytest.mark.parametrize("stored", [2], indirect=True)
@pytest.mark.parametrize("name", ["taught_index", "taught_index_format_4"])
def test_a_taught_index_keeps_its_fields_and_verdicts(stored, name):
    """The first archive is of format 3. The same script has made both."""
    with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz") as archive:
        archive.extractall(stored, filter="data")
    before = (stored / "taught/index.sqlite").read_bytes()
    os.utime(stored / "taught", (0, 0))
    index = open_index(stored, "taught")
    assert list(index.query([ROWS[2]], top_k=1)["id_2"]) == ["P-4"]
    assert (stored / "taught/index.sqlite").read_bytes() == before
    assert (stored / "taught").stat().st_mtime == 0

    index.add([ROWS[0] | {"id": "P-5", "title": "Mail is slow"}])
    pairs = index.query([ROWS[0], ROWS[2]], top_k=4)
    judged = pairs.loc[pairs["decided_by"] == "verdict", ["id_1", "id_2", "duplicate"]]
    assert judged.values.tolist() == [["P-1", "P-2", False], ["P-3", "P-4", True]]
    assert pairs["score"].between(0, 1).all()
    assert [field.kind for field in index.store.learnt().matcher.fields] == ["prose", "amount", "date"]

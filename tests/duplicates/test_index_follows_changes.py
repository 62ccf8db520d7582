"""An open index brings in only what has changed and reads few records, and answers as if it had read them all."""

import random
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import patch

import pandas as pd
import pytest

import pairlab
from pairlab import Index, PairlabError
from pairlab.duplicates import archive, catalogue, excerpts, layout, marks, snapshot, terms
from tests.helpers import sample_rows

WORDS = sorted({word for row in sample_rows("reviews_en.csv") for word in row["text"].lower().split()})[:300]
SIZE = 300


def new_row(draws, number):
    title = " ".join(draws.sample(WORDS, 5)) + f" kx{draws.randrange(100, 140)}"
    return {"id": f"R-{number}", "shop": draws.choice("ab"), "title": title, "body": " ".join(draws.sample(WORDS, 3))}


def variant(draws, row, number):
    """Return an exact copy of a row, a near one, or one without a text."""
    titles = [row["title"], row["title"].upper(), row["title"].partition(" ")[2], f"{row['title']} too"]
    cells = draws.choice([*({"title": title} for title in titles), {"title": "", "body": ""}])
    return row | cells | {"id": f"R-{number}"}


ROWS = [new_row(random.Random(number), number) for number in range(SIZE)]
ASKED = [row | {"id": f"Q-{number}", "title": f"{row['title']} too"} for number, row in enumerate(ROWS[:3])]


@pytest.fixture(scope="module")
def built(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    columns = {"text_columns": ["title", "body"], "id_column": "id", "within": "shop"}
    Index.build(ROWS, folder, bi_model_name_or_path=tiny.bert, max_vetoed=0, **columns)
    return folder


@pytest.fixture
def index(built, tmp_path):
    return Index.open(shutil.copytree(built, tmp_path / "index"), max_vetoed=0)


@pytest.fixture
def work(monkeypatch):
    """Count the records that are read, the marks that are made, and the catalogues that are begun."""
    done = {"read": 0, "marked": 0, "catalogues": 0}

    def count(owner, name, kind, size=lambda *_: 1):
        def counting(*arguments):
            done[kind] += size(*arguments)
            return original(*arguments)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, counting)

    count(layout, "unpack", "read")
    count(snapshot, "mark", "marked", lambda entries, *_: len(entries))
    count(excerpts, "Catalogue", "catalogues")
    return done


def reopened(index):
    return Index(index.store, index.models, index.args, index.settings)


def assert_answers_as_from_all_records(index, rows):
    found = index.query(rows)
    with patch.object(excerpts, "MOST_ROWS", 0):
        pd.testing.assert_frame_equal(found, reopened(index).query(rows), atol=2e-4)
    return found


def execute(index, statement):
    with closing(sqlite3.connect(index.store.path)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("seed", [0, 1])
def test_after_any_changes_it_answers_as_a_freshly_opened_index_and_as_from_all_records(index, work, seed, monkeypatch):
    for module in (archive, catalogue):
        monkeypatch.setattr(module, "RARE_TERM", 5)  # so that terms often become rare, and cease to be
    monkeypatch.setattr(catalogue, "SHORT_RUN", 300)
    draws, stored, other = random.Random(seed), {row["id"]: row for row in ROWS}, reopened(index)
    index.warm()
    for _ in range(10):
        touched = draws.sample(ROWS[:12], 3)  # the same few, so that copies pile up and their earliest goes
        for _ in range(draws.randint(1, 3)):
            numbers = draws.sample([*range(12), *range(SIZE, SIZE + 12)], 3)
            writer, known = draws.choice([index, other]), stored.keys() & {f"R-{number}" for number in numbers}
            if known and draws.random() < 0.4:
                writer.remove(known)
                stored = {key: row for key, row in stored.items() if key not in known}
            else:
                rows = [variant(draws, row, number) for row, number in zip(touched, numbers, strict=True)]
                writer.add(rows)
                stored |= {row["id"]: row for row in rows}
        asked = [*touched[:2], touched[2] | {"id": "Q-1"}, new_row(draws, 999)]
        catalogues = work["catalogues"]
        found = assert_answers_as_from_all_records(index, asked)
        assert work["catalogues"] == catalogues
        assert set(found["id_2"]) <= stored.keys()
        pd.testing.assert_frame_equal(found, reopened(index).query(asked), check_exact=True)


def test_opening_adding_and_the_command_read_few_records(index, work):
    index.add([ROWS[0] | {"title": "Rain"}, ASKED[1]])
    index.query(ASKED[:1])
    found = pairlab.mine(ASKED[2:], index_dir=index.store.path.parent, add_to_index=True, max_vetoed=0)
    assert list(found["match_id"]) == ["R-2"]
    assert work["marked"] == 3
    assert work["read"] < SIZE / 2


def test_added_rows_match_earlier_records_also_where_their_nearest_are_all_later(index):
    rows = [ASKED[0] | {"id": f"N-{number}", "body": f"{ASKED[0]['body']} {'a' * number}"} for number in range(1, 60)]
    flags = {"index_dir": index.store.path.parent, "add_to_index": True, "max_vetoed": 0}
    _, pairs = pairlab.mine(rows, top_k=1, return_pairs=True, **flags)
    assert pairs["id_2"][0] == "R-0"


def test_a_kept_verdict_binds_on_a_record_that_is_no_neighbour(index):
    far = next(row for row in reversed(ROWS) if row["shop"] != ASKED[0]["shop"])
    verdicts = [{"id_1": "Q-0", "id_2": far["id"], "verdict": "yes"}]
    pairlab.mine(ASKED, index_dir=index.store.path.parent, verdicts_file=verdicts, max_vetoed=0)
    found = assert_answers_as_from_all_records(index, ASKED[:1])
    assert found.loc[found["decided_by"] == "verdict", "id_2"].tolist() == [far["id"]]


def test_after_warm_a_query_loads_nothing(index, work):
    index.warm()
    assert work["catalogues"] == 1
    index.query(ASKED)
    assert work["catalogues"] == 1


@pytest.mark.parametrize(
    "damage", ["DELETE FROM marks WHERE number < 4", "UPDATE marks SET terms = x'00' WHERE number < 4"]
)
def test_missing_and_damaged_marks_are_made_again(index, work, damage):
    execute(index, damage)
    assert_answers_as_from_all_records(index, ASKED)
    assert work["marked"] == 3


def test_marks_from_other_code_are_not_used_and_the_next_change_renews_them(index, work, monkeypatch):
    monkeypatch.setattr(terms, "GRAM_CHARACTERS", 20)
    monkeypatch.setattr(marks, "_recipe", marks._recipe.__wrapped__)
    assert_answers_as_from_all_records(index, ASKED)
    index.remove("R-9")
    assert work["marked"] == 2 * SIZE - 1
    reopened(index).query(ASKED)
    assert work["marked"] == 2 * SIZE - 1


@pytest.mark.parametrize("trouble", ["a restored copy", "a short log", "a damaged log", "no free slot"])
def test_where_changes_cannot_be_followed_all_is_loaded_again(index, built, work, trouble, monkeypatch):
    monkeypatch.setattr(catalogue, "SPARE_SLOTS", 1 - SIZE if trouble == "no free slot" else 0)
    monkeypatch.setattr(layout, "LOGGED_CHANGES", 1 if trouble == "a short log" else 9)
    index.add([ROWS[0] | {"title": "Rain"}])
    index.warm()
    if trouble == "a restored copy":
        shutil.copy(built / "index.sqlite", index.store.path)
    for row in ROWS[1:3]:
        index.add([row | {"title": "Snow"}])
    if trouble == "a damaged log":
        execute(index, "UPDATE changes SET numbers = '[7]'")
    assert_answers_as_from_all_records(index, ASKED)
    assert work["catalogues"] == 2


def test_a_query_that_fails_while_it_follows_a_change_leaves_nothing_half_done(index):
    index.warm()
    index.add([ROWS[0] | {"title": "Rain"}])
    with patch.object(catalogue._Postings, "add", side_effect=ValueError), pytest.raises(PairlabError):
        index.query(ASKED)
    assert_answers_as_from_all_records(index, ASKED)


def test_a_removed_or_replaced_record_leaves_no_marks(index):
    left = [blob for row in execute(index, "SELECT counted, terms FROM marks WHERE number < 3") for blob in row]
    index.remove("R-0")
    index.add([ROWS[1] | {"title": "Rain", "body": ""}])
    assert len(left) == 4
    assert not any(blob in index.store.path.read_bytes() for blob in left)
    assert {path.suffix for path in index.store.path.parent.iterdir()} <= {".sqlite", ".lock"}

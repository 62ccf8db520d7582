"""The kept index: the same decisions as the command, and nothing lost."""

import shutil
import sqlite3

import pandas as pd
import pytest

import pairlab
from pairlab import Index, PairlabError
from pairlab.duplicates import store
from pairlab.duplicates.encoding import RecordEncoder
from tests.helpers import command, table

NEW = pd.DataFrame(
    {"id": ["N-1", "N-2"], "title": ["Please add a dark theme.", "Rain"], "body": ["My eyes hurt at night.", ""]}
)


@pytest.fixture
def index(tickets, flags, tmp_path):
    return Index.build(tickets, tmp_path / "index", text_columns=["title", "body"], id_column="id", **flags)


def test_a_query_decides_as_the_command_does_also_after_adding_and_removing(tickets, flags, tmp_path):
    index = Index.build(tickets[:3], tmp_path / "index", **flags)
    assert index.add(pd.concat([tickets, NEW])) == 6
    index.remove(NEW["id"])
    reopened = Index.open(tmp_path / "index", max_vetoed=0, min_score=0.7)
    _, expected = pairlab.mine(NEW, index_dir=tmp_path / "index", top_k=3, return_pairs=True, **flags)
    pd.testing.assert_frame_equal(reopened.query(NEW, top_k=3), expected, atol=1e-4)
    assert expected.loc[expected["duplicate"], ["id_1", "id_2", "rank"]].values.tolist() == [["N-1", "T-6", 1]]


def test_a_reader_sees_what_another_has_changed(index, flags, tmp_path):
    assert not index.query(NEW[1:])["duplicate"].any()
    writer = Index.open(tmp_path / "index", **flags)
    writer.add([{"id": "T-2", "title": "Rain", "body": ""}])
    assert index.query(NEW[1:], top_k=1)[["id_2", "decided_by"]].values.tolist() == [["T-2", "exact"]]
    with pytest.raises(PairlabError, match="no record with the id 'T-9'"):
        writer.remove(["T-1", "T-9"])
    assert len(index) == 7
    writer.remove(f"T-{number}" for number in range(1, 8))
    assert index.query(NEW).empty


def test_a_changed_encoder_a_newer_format_and_damage_are_refused(tickets, tiny, tmp_path):
    encoder = shutil.copytree(tiny.bert, tmp_path / "encoder")
    Index.build(tickets, folder := tmp_path / "index", bi_model_name_or_path=encoder)
    with pytest.raises(PairlabError, match="holds an index already"):
        Index.build(tickets, folder, bi_model_name_or_path=encoder)
    shutil.copytree(tiny.steady, encoder, dirs_exist_ok=True)
    with pytest.raises(PairlabError, match="has changed since"):
        Index.open(folder)
    shutil.rmtree(encoder)
    with pytest.raises(PairlabError, match="which is gone. Name that encoder"):
        Index.open(folder)
    sqlite3.connect(folder / "index.sqlite").execute("PRAGMA user_version = 5").connection.close()
    with pytest.raises(PairlabError, match="index format 5. Upgrade"):
        Index.open(folder)
    (folder / "index.sqlite").write_bytes(b"x" * 5000)
    with pytest.raises(PairlabError, match="build it anew"):
        Index.open(folder)


def test_each_row_needs_every_column_so_that_none_blanks_a_record(index):
    whole = {"id": "N-8", "title": "A desk", "body": "It is scratched."}
    with pytest.raises(PairlabError, match="Row 2 has no 'title'"):
        index.add([whole, {"id": "T-3"}])
    assert index.add([whole, {"id": "T-3", "Title": "Rain", "Body": ""}]) == 2
    assert list(index.query([{"title": "Rain", "body": ""}], top_k=1)["decided_by"]) == ["exact"]


def test_each_exact_copy_of_a_duplicate_is_listed_with_a_rank_of_its_own(flags, tmp_path):
    titles = ["The printer jams", "Add a dark theme", "The printer jams", "the printer  jams"]
    rows = pd.DataFrame({"id": list("ABCD"), "title": titles})
    index = Index.build(rows, tmp_path, id_column="id", **flags)
    new = pd.DataFrame({"id": ["N"], "title": ["The printer jams!"]})
    assert index.query(new)[["id_2", "rank", "duplicate"]].values.tolist() == [
        ["A", 1, True],
        ["C", 2, True],
        ["D", 3, True],
        ["B", 4, False],
    ]
    assert list(index.query(new, top_k=2)["id_2"]) == ["A", "C"]
    assert list(index.query(rows[2:3], top_k=2)["id_2"]) == ["A", "D"]

    _, pairs = pairlab.mine(pd.concat([rows, new]), top_k=3, return_pairs=True, **flags)
    listed = pairs.groupby("id_1")["id_2"].agg("".join)
    assert listed["N"] == "ACD"
    assert listed["C"] == "ADN"
    assert list(pairs["rank"]) == [1, 2, 3] * 5


def test_rows_without_ids_are_numbered_on(flags, tmp_path):
    index = Index.build(["The printer jams", "Add a dark theme"], tmp_path, **flags)
    index.add(["I cannot log in"])
    assert list(index.query(["i cannot log in"], top_k=1)["id_2"]) == ["3"]


def test_the_command_encodes_only_new_rows_and_checks_other_rows_against_the_index(
    tickets, flags, tmp_path, monkeypatch
):
    encoded, encode = [], RecordEncoder.encode
    monkeypatch.setattr(RecordEncoder, "encode", lambda *args: encoded.append(len(args[1])) or encode(*args))

    def mine(rows, **changes):
        rows.to_csv(tmp_path / "in.csv", index=False)
        files = {
            "input_file": tmp_path / "in.csv",
            "output_file": tmp_path / "out.csv",
            "index_dir": tmp_path / "index",
        }
        command("mine", **files, **flags | changes)
        return table(tmp_path / "out.csv")

    mine(tickets[:6])
    assert [row["group"] for row in mine(tickets)] == ["1", "2", "1", "1", "", "", "2"]
    assert mine(tickets, min_score=1)[1]["group"] == "" and encoded == [6, 1]
    assert [row["match_id"] for row in mine(NEW, add_to_index=True)] == ["T-6", ""]
    assert len(store.Store(tmp_path / "index")) == 9


def test_an_empty_batch_changes_nothing_and_a_repeated_id_is_named(flags, tmp_path):
    rows = [{"id": "A", "title": "Felt Slippers"}, {"id": "B", "title": "N/A"}]
    index = Index.build(rows, tmp_path, id_column="id", text_columns=["title"], **flags)
    assert index.add([]) == 0
    assert index.query([]).empty
    assert index.query(["N/A"]).empty
    with pytest.raises(PairlabError, match="the id 'C' is repeated"):
        index.add([{"id": "C", "title": "Toaster"}, {"id": "C", "title": "Kettle"}])
    assert len(index) == 2

"""An index replaces only what the user has named, and never takes a record for its own duplicate."""

import pandas as pd
import pytest

import pairlab
from pairlab import Index, PairlabError

OLD = ["The printer jams", "I cannot log in", "Add a dark theme", "My invoice is wrong", "The lift is stuck"]
NEW = ["Parking permit has expired", "Bins were not emptied", "Ceiling light flickers"]
IDS = {
    "none": lambda texts, _: {},
    "counter": lambda texts, _: {"index": list(range(len(texts)))},
    "counting ids": lambda texts, _: {"id": list(range(1, len(texts) + 1))},
    "ids": lambda texts, prefix: {"id": [f"{prefix}-{text[::3]}" for text in texts]},
}


@pytest.fixture
def mine(flags, tmp_path):
    return lambda rows, **more: pairlab.mine(rows, index_dir=tmp_path / "index", **flags | more)


def rows(kind, texts, prefix="T"):
    return {"text": texts, **IDS[kind](texts, prefix)}


def matches(found, column="match_text"):
    return list(found[column].fillna(""))


@pytest.mark.parametrize("kind", IDS)
def test_a_file_that_is_sorted_grown_or_added_again_loses_nothing_and_does_not_match_itself(mine, kind):
    mine(rows(kind, OLD[:2]))
    for added, texts in ((3, NEW), (0, NEW[::-1]), (1, ["Wifi is slow", *NEW])):
        found = mine(rows(kind, texts, "N"), add_to_index=True)
        assert matches(found) == [""] * len(texts)
        assert f"Added {added} records to the index, and replaced 0." in found.attrs["summary"]
    for texts in (OLD[1::-1], OLD[::-1], OLD[:2]):
        assert mine(rows(kind, texts)).attrs["summary"].startswith(f"0 of {len(texts)} rows are in 0 groups")
    asked = [f"{text}!" for text in OLD + NEW]
    assert matches(mine({"text": asked})) == OLD + NEW


@pytest.mark.parametrize("kind", IDS)
def test_a_copy_in_another_file_is_a_duplicate_and_the_second_of_two_in_a_batch_is_marked(mine, kind):
    mine(rows(kind, OLD))
    texts = [OLD[0], NEW[0], f"{NEW[0]}!", NEW[1], NEW[1]]
    batch = rows(kind, texts, "N") | ({"id": list("abcde")} if kind == "ids" else {})
    for _ in range(2):
        assert matches(mine(batch, add_to_index=True)) == [OLD[0], "", NEW[0], "", NEW[1]]


def test_a_batch_that_is_added_beside_another_file_is_checked_against_itself_too(mine):
    batch = [f"{OLD[0]}!", NEW[0], f"{NEW[0]}!"]
    for known, row in ((OLD, 1), (OLD[::-1], 5)):
        found = mine(batch, against_file=known, add_to_index=True)
        assert matches(found) == [OLD[0], "", NEW[0]]
        assert found["match_row"][0] == row


def test_of_many_near_copies_in_a_batch_only_the_first_is_unmarked(mine):
    mine(OLD)
    texts = [f"The app crashes as soon as I open the page of my settings{'!' * number}" for number in range(30)]
    assert (
        list(mine(texts[::2] + texts[1::2], add_to_index=True, neighbours=2)["group"].isna()) == [True] + [False] * 29
    )


def test_only_a_named_id_replaces_and_an_edited_record_does_not_match_its_old_text(mine):
    mine({"id": list("abcde"), "text": OLD})
    edited = {"id": ["a", "x"], "text": [f"{OLD[0]}!", NEW[0]]}
    found = mine(edited, add_to_index=True)
    assert matches(found) == ["", ""]
    assert "Added 2 records to the index, and replaced 0. 1 have the id of another" in found.attrs["summary"]
    edited["text"][0] = NEW[1]
    summary = mine(edited, add_to_index=True, id_column="id").attrs["summary"]
    assert "Added 0 records to the index, and replaced 1. 1 rows were in it already." in summary
    assert matches(mine([OLD[0], NEW[1]]), "match_id") == ["", "a"]


def test_ids_that_are_named_when_another_file_is_indexed_replace_later(mine):
    mine({"id": ["x"], "text": NEW[:1]}, against_file={"id": list("abcde"), "text": OLD}, id_column="id")
    assert "and replaced 1." in mine({"id": ["a"], "text": NEW[:1]}, add_to_index=True).attrs["summary"]


def test_a_record_that_is_edited_into_a_copy_of_a_later_one_is_marked(mine):
    mine({"id": list("abcde"), "text": OLD}, id_column="id")
    assert matches(mine({"id": ["a"], "text": [OLD[3]]}, add_to_index=True), "match_id") == ["d"]


def test_a_repeated_id_in_a_grown_file_changes_no_record(mine):
    mine({"id": [5, 4, 3, 2, 1], "text": OLD})
    assert "Added 2 records" in mine({"id": [5, 4, 3, 2, 1, 6, 6], "text": OLD + NEW[:2]}).attrs["summary"]
    assert matches(mine([OLD[0], NEW[1]]), "match_id") == ["5", "6"]


def test_rows_without_the_named_ids_are_checked_but_not_added(flags, tmp_path):
    index = Index.build({"key": list("abcde"), "text": OLD}, tmp_path, id_column="key", **flags)
    assert list(index.query(OLD[:1], top_k=1)["id_2"]) == ["a"]
    with pytest.raises(PairlabError, match="unique ids in the column 'key'"):
        Index.open(tmp_path, **flags).add({"id": ["a"], "text": NEW[:1]})


def test_a_query_leaves_out_only_the_row_s_own_record(flags, tmp_path):
    index = Index.build({"id": list("abc"), "text": [OLD[0], OLD[0], OLD[1]]}, tmp_path, **flags)
    pairs = index.query({"id": list("acz"), "text": [OLD[0], OLD[1], OLD[1]]}, top_k=1)
    assert pairs[["id_2", "duplicate"]].values.tolist() == [["b", True], ["a", False], ["c", True]]


def test_match_row_stays_the_row_of_the_indexed_file(mine, flags, tmp_path):
    mine([OLD[0], "", OLD[0], OLD[1], OLD[2], OLD[3]])
    index = Index.open(tmp_path / "index", **flags)
    index.remove([4, 6])
    index.add(NEW[:1])
    found = mine([f"{OLD[2]}!", f"{NEW[0]}!"])
    assert found[["match_row", "match_id"]].values.tolist() == [[5, "5"], [7, "7"]]


def test_whole_numbers_are_equal_however_they_are_written(flags, tmp_path):
    table = pd.DataFrame({"id": [1.0, 2.0, 3.0], "product": [7, 7, None], "text": OLD[:3]})
    table.to_csv(tmp_path / "in.csv", index=False)
    index = Index.build(tmp_path / "in.csv", tmp_path, id_column="id", within="product", **flags)
    assert list(index.query([{"product": 7, "text": OLD[0]}], top_k=1)["id_2"]) == ["1"]
    assert index.add([{"id": 2, "product": "7", "text": OLD[1]}]) == 0
    assert index.add({"id": ["02", "2.5"], "product": [7, 7], "text": NEW[:2]}) == 2
    for identifier in (1, 2.0, pd.Series([3]), " 02"):
        index.remove(identifier)
    assert len(index) == 1

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_utils import cooccurrence
from data_utils.cooccurrence import count_cooccurrences, read_paragraphs
from data_utils.errors import DataError
from data_utils.folds import make_folds
from data_utils.loading import Data


def nested(inner, depth):
    return inner if depth == 0 else st.lists(nested(inner, depth - 1), min_size=1, max_size=4)


@given(documents=nested(st.sampled_from("abcdefg"), 4))
def test_counts_equal_those_of_plain_loops(documents):
    documents = [*documents, [[["a", "b"]]]]
    stream = [
        (not place, ". ".join(map(" ".join, paragraph))) for one in documents for place, paragraph in enumerate(one)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cooccurrence, "WORDS_PER_BLOCK", 3)
        header, *lines = (line.split() for line in count_cooccurrences(stream, str.split, ["g"], 99).table())
    paragraphs = [paragraph for one in documents for paragraph in one]
    levels = [sum(paragraphs, []), [sum(one, []) for one in paragraphs], [sum(sum(one, []), []) for one in documents]]
    expected = {
        frozenset(pair): [sum(set(pair) <= set(unit) for unit in level) for level in levels]
        for pair in combinations("abcdef", 2)
    }
    assert header == ["word1", "word2", "sentence", "paragraph", "document"]
    assert {frozenset(line[:2]): list(map(int, line[2:])) for line in lines} == {
        pair: counts for pair, counts in expected.items() if counts[0]
    }


@pytest.mark.parametrize(
    "text",
    [" = A = \n\n one \n = = Part = = \n\n two \n = B = \n three", "one\ntwo\n\nthree", "# A\none\n\ntwo\n# B\nthree"],
)
def test_headings_or_blank_lines_start_documents(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert list(read_paragraphs(str(tmp_path / "a.txt"), None)) == [(True, "one"), (False, "two"), (True, "three")]


def test_grouped_folds_share_no_sentence():
    ends = np.random.default_rng(0).integers(300, size=(100, 2))
    rows = [{"id": str(number), "texts": (f"s{a}", f"S{b}"), "label": number} for number, (a, b) in enumerate(ends)]

    def shared(fold):
        return set.intersection(
            *({text.lower() for row in part for text in row["texts"]} for part in fold.splits.values())
        )

    grouped, plain = (make_folds(Data({"train": rows}, None, None, None), 4, flag, 0) for flag in (True, False))
    assert not any(map(shared, grouped)) and any(map(shared, plain))
    assert sorted(row["label"] for fold in grouped for row in fold.splits["test"]) == list(range(100))
    with pytest.raises(DataError, match="only 1 separate"):
        make_folds(
            Data({"train": [{**row, "texts": ("hub", row["id"])} for row in rows]}, None, None, None), 4, True, 0
        )

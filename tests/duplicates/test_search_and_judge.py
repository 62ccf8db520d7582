import random
import re
import sys
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import pairlab
from pairlab.duplicates import retrieval
from pairlab.duplicates.grouping import Groups
from pairlab.inference.errors import InferenceError
from pairlab.inference.members import unit
from tests.helpers import command, sample_rows, table, write_csv

TEXTS = [row[side] for row in sample_rows("pairs_test.csv") for side in ("sentence1", "sentence2")]


def on_a_circle(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1).astype(np.float32)


def partition(texts, groups):
    return {frozenset(text for text, one in zip(texts, groups, strict=True) if one == group) for group in set(groups)}


def joined(links, vectors, threshold):
    groups = Groups(lambda first, second: (vectors[first] * vectors[second]).sum(1) - threshold)
    for link in links:
        groups.join(link)
    return sorted(map(sorted, groups.all()))


def test_a_chain_of_links_does_not_become_one_group():
    assert joined(pairwise(range(9)), on_a_circle(np.arange(9) * 20), 0.9) == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_a_large_group_stays_whole_and_one_wrong_link_does_not_join_two():
    vectors = on_a_circle(np.concatenate([np.linspace(0, 5, 50), np.linspace(60, 65, 50)]))
    links = list(pairwise(range(100)))
    assert joined([*links[:49], *links[50:], links[49]], vectors, 0.9) == [list(range(50)), list(range(50, 100))]


def test_each_vector_is_paired_with_its_nearest():
    vectors = on_a_circle([0, 1, 3, 7, 100, 101, 220])
    assert retrieval.near_pairs(vectors, 1).tolist() == [[0, 1], [1, 2], [2, 3], [4, 5]]
    assert len(retrieval.near_pairs(vectors, 3)) == 6 + 1


@pytest.mark.parametrize("width", [64, 65])
def test_faiss_gives_exact_cosines_of_the_nearest_although_all_vectors_point_one_way(monkeypatch, width):
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    monkeypatch.setattr(retrieval, "RERANKED_VALUES", 100_000)
    vectors = unit(np.random.default_rng(0).normal(3, 1, (2000, width))).astype("f")
    cosines, indices = retrieval.VectorSearch(vectors, False, "cpu").search(vectors, 5)
    _, nearest = retrieval.VectorSearch(vectors, True, "cpu").search(vectors, 5)
    assert cosines == pytest.approx(np.take_along_axis(vectors @ vectors.T, indices, 1), abs=1e-5)
    assert (np.diff(cosines) <= 0).all() and (indices[:, 0] == np.arange(2000)).all()
    assert (nearest[:, 1:2] == indices).any(1).mean() > 0.9


@pytest.mark.parametrize("exact", [True, False])
def test_a_search_among_some_keys_names_them_by_their_rows_among_all(monkeypatch, exact):
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    monkeypatch.setattr(retrieval, "ADDED_KEYS", 400)
    vectors = unit(np.random.default_rng(0).normal(size=(3000, 32))).astype("f")
    odd = np.arange(1, 3000, 2)
    _, indices = retrieval.VectorSearch(vectors, exact, "cpu", rows=odd).search(vectors, 3)
    assert np.isin(indices, odd).all() and (indices[odd, 0] == odd).all()


def test_faiss_finds_planted_pairs_and_without_it_the_search_is_exact(monkeypatch, caplog):
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    generator = np.random.default_rng(0)
    vectors = unit(generator.normal(size=(1500, 32)).repeat(2, 0) + generator.normal(0, 0.2, (3000, 32))).astype("f")
    planted = np.arange(3000).reshape(-1, 2)
    assert np.array_equal(retrieval.near_pairs(vectors, 1), planted)
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert np.array_equal(retrieval.near_pairs(vectors, 1), planted)
    assert "pairlab[faiss]" in caplog.text


def test_on_macos_faiss_is_not_loaded_beside_torch(tiny, monkeypatch, caplog):
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setitem(sys.modules, "faiss", SimpleNamespace())  # any use of it fails
    found = pairlab.mine(TEXTS, bi_model_name_or_path=tiny.bert, max_vetoed=0, device="cpu")
    assert "approximate" not in found.attrs["summary"]
    assert "pairlab[faiss]" not in caplog.text


@pytest.fixture(scope="module")
def mine(trained, tiny):
    """`mine(texts, **flags)` gives the groups and the pairs, with a pair model as the judge."""
    models = {"model_name_or_path": trained("crobi"), "bi_model_name_or_path": tiny.bert}
    return lambda texts, **flags: pairlab.mine({"text": texts}, return_pairs=True, **models | flags)


def test_only_doubtful_pairs_go_to_the_model_and_its_rule_decides_them(mine, trained):
    cosines = sorted(mine(TEXTS, model_name_or_path=None, threshold=0)[1].query("decided_by != 'exact'")["cosine"])
    low, high = np.mean(cosines[-101:-99]), np.mean(cosines[-21:-19])
    _, pairs = mine(TEXTS, min_cosine=low, sure_cosine=high)
    asked = pairs[pairs["decided_by"] == "model"]
    assert len(asked) == 80
    assert pairs.loc[pairs["cosine"] > high, "duplicate"].all()
    judge = pairlab.load(trained("crobi"))
    answers = judge.predict(sorted(pair, key=str.casefold) for pair in asked[["text_1", "text_2"]].values)
    assert list(asked["score"]) == pytest.approx([answer["score"] for answer in answers], abs=1e-4)
    assert list(asked["duplicate"]) == [answer["prediction"] == judge.positive for answer in answers]

    found, pairs = mine(TEXTS, min_cosine=low, sure_cosine=high, max_reranked=30)
    assert "50 doubtful pairs were decided by cosine alone (--max_reranked 30)." in found.attrs["summary"]
    assert (pairs["decided_by"] == "model").sum() == 30


def test_the_band_comes_from_validation_data_and_row_order_changes_nothing(mine, tiny):
    shuffled = random.Random(0).sample(TEXTS, len(TEXTS))
    first, second = (mine(texts)[0].fillna({"group": 0}) for texts in (TEXTS, shuffled))
    assert partition(TEXTS, first["group"]) == partition(shuffled, second["group"])
    assert first["group"].any()
    same = [row for row in sample_rows("pairs_validation.csv") if row["label"] == "paraphrase"]
    answers = pairlab.load(tiny.bert).predict((row["sentence1"], row["sentence2"]) for row in same)
    cosines = sorted(round(answer["score"], 3) for answer in answers)
    assert cosines[0] <= float(re.search(r"judged cosines from (\S+)", first.attrs["summary"])[1]) <= cosines[1]


@pytest.mark.parametrize(("method", "message"), [("encoder", "a model of pairs"), ("lexical", "with --threshold")])
def test_a_model_that_cannot_decide_is_refused(mine, trained, method, message):
    with pytest.raises(InferenceError, match=message):
        mine(TEXTS, model_name_or_path=trained(method))


@pytest.mark.parametrize("texts", [[], [""], ["one"], ["", " "]])
def test_nothing_to_find(mine, texts):
    for against in (None, {"text": []}):
        assert list(mine(texts, against_file=against)[0]["group"].isna()) == [True] * len(texts)


@pytest.mark.network
def test_a_real_encoder_groups_tickets_with_no_trained_model(tmp_path, capsys):
    tickets = [
        *("How do I reset my password?", "The printer is out of paper.", "", "=cmd()", "How can I reset my password?"),
        *("the printer  is out of PAPER.", "", "My invoice shows the wrong address.", "word " * 400),
    ]
    source = write_csv(tmp_path / "in.csv", [("key", "Description"), *enumerate(tickets)])
    command("mine", input_file=source, output_file=tmp_path / "out.xlsx")
    found = table(tmp_path / "out.xlsx")
    assert [row["Description"] for row in found] == tickets
    assert [row["group"] for row in found] == ["1", "2", "", "", "1", "2", "", "", ""]
    pairs = [(row["row_1"], row["row_2"], row["decided_by"]) for row in table(tmp_path / "out_pairs.xlsx")]
    assert pairs == [("2", "6", "exact"), ("1", "5", "score")]
    assert "4 of 9 rows are in 2 groups" in (printed := capsys.readouterr().out)
    assert "Cap: 1 texts were embedded by their first 256 tokens" in printed

    known = write_csv(tmp_path / "known.csv", [["faq"], ["Where is the office?"], [tickets[4]], [tickets[1]]])
    command("mine", input_file=source, against_file=known, against_text_column="faq", output_file=tmp_path / "b.csv")
    found = table(tmp_path / "b.csv")
    assert [row["match_row"] for row in found] == ["2", "3", "", "", "2", "3", "", "", ""]
    assert found[0]["match_text"] == tickets[4] and found[0]["group"] == found[4]["group"] != found[1]["group"]


def accepted_rows(path):
    return [(row["row_1"], row["row_2"]) for row in table(path) if row["duplicate"].lower() == "true"]


@pytest.fixture
def mine_file(tiny, tmp_path):
    """`mine_file(name, **flags)` mines three texts, two of them equal, into the file `name`."""
    source = write_csv(tmp_path / "in.csv", [["text"], [TEXTS[0]], [TEXTS[2]], [TEXTS[0]]])
    defaults = {"input_file": source, "bi_model_name_or_path": tiny.bert, "threshold": 1}
    return lambda name, **flags: command("mine", output_file=tmp_path / name, **defaults | flags)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "sentence1,sentence2,label\na,b,1\n"),
        ("csv", "row_1,row_2,text_1,text_2,cosine,score,duplicate,decided_by,my_verdict\n1,2,a,b,1,,true,exact,no\n"),
        ("xlsx", "not a workbook"),
        ("csv.gz", "not compressed"),
    ],
)
def test_a_user_s_file_is_replaced_by_the_pairs_only_if_it_is_named(mine_file, tmp_path, suffix, content):
    own = tmp_path / f"out_pairs.{suffix}"
    own.write_text(content)
    with pytest.raises(InferenceError, match="would replace .*out_pairs.*--pairs_file"):
        mine_file(f"out.{suffix}")
    assert own.read_text() == content and not (tmp_path / f"out.{suffix}").exists()
    mine_file(f"out.{suffix}", pairs_file=own)
    assert accepted_rows(own) == [("1", "3")]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "jsonl.gz", "parquet", "xlsx"])
def test_mining_again_replaces_its_own_pairs_file(mine_file, tmp_path, suffix):
    mine_file(f"out.{suffix}", input_file=write_csv(tmp_path / "no_pairs.csv", [["text"], ["alone"]]))
    mine_file(f"out.{suffix}", threshold=-1)
    mine_file(f"out.{suffix}")
    assert accepted_rows(tmp_path / f"out_pairs.{suffix}") == [("1", "3")]


def test_the_search_stays_on_the_cpu_when_asked_to_although_there_is_a_gpu(mine_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(retrieval, "MOST_EXACT", 0)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    mine_file("out.csv", device="cpu")
    assert "The search by vectors was approximate" in capsys.readouterr().out  # which it only is on a CPU
    assert [row["group"] for row in table(tmp_path / "out.csv")] == ["1", "", "1"]


def test_the_other_file_is_read_from_the_same_column(mine_file, tmp_path):
    new = write_csv(tmp_path / "new.csv", [["title"], [TEXTS[0]]])
    known = write_csv(tmp_path / "known.csv", [["title", "body"], [TEXTS[2], TEXTS[0]], [TEXTS[0], TEXTS[4]]])
    mine_file("out.csv", input_file=new, against_file=known)
    assert [row["match_row"] for row in table(tmp_path / "out.csv")] == ["2"]

"""Mining by the matcher: records, verdicts and the files that it writes."""

import random

import pandas as pd
import pytest

import pairlab
from pairlab import PairlabError
from pairlab.duplicates import page
from pairlab.duplicates.encoding import MULTILINGUAL
from tests.helpers import command, table


def groups(found, by="id"):
    return sorted(sorted(ids) for _, ids in found.groupby("group")[by])


def verdicts(*rows):
    return pd.DataFrame(rows, columns=["id_1", "id_2", "verdict"])


def test_title_and_body_make_one_record_and_groups_are_described(tickets, flags, caplog):
    found, pairs = pairlab.mine(tickets, return_pairs=True, **flags)
    assert groups(found) == [["T-1", "T-3", "T-4"], ["T-2", "T-7"]] and "from 'title', 'body'" in caplog.text
    assert list(found["group_size"].fillna(0)) == [3, 2, 3, 3, 0, 0, 2]
    assert list(found.loc[found["representative"], "id"]) == ["T-1", "T-2", "T-5", "T-6"]
    assert found["group_confidence"].dropna().between(0.7, 1).all()
    assert pairs.loc[0, ["id_1", "id_2", "decided_by", "rank"]].tolist() == ["T-1", "T-4", "exact", 1]
    assert groups(pairlab.mine(tickets[::-1], **flags)) == groups(found)


def test_within_compares_only_inside_a_part(tickets, flags):
    found, pairs = pairlab.mine(tickets, within="product", top_k=5, return_pairs=True, **flags)
    product = tickets.set_index("id")["product"]
    assert groups(found) == [["T-1", "T-3"], ["T-2", "T-7"]]
    assert list(product[pairs["id_1"]]) == list(product[pairs["id_2"]])


def test_top_k_lists_every_row_s_likeliest_whatever_the_threshold(tickets, flags):
    _, pairs = pairlab.mine(tickets, top_k=2, return_pairs=True, **flags | {"min_score": 1})
    assert pairs.groupby("id_1")["rank"].agg(list).to_dict() == {f"T-{n}": [1, 2] for n in (1, 2, 3, 4, 6, 7)}
    assert pairs[pairs["id_1"] == "T-2"].iloc[0][["id_2", "duplicate"]].tolist() == ["T-7", False]


def test_a_shared_body_makes_no_duplicates(flags):
    titles = ["Cannot log in", "Invoice total is wrong", "App crashes on start", "Printer jams", "Add a dark theme"]
    rows = pd.DataFrame({"title": titles, "body": "Sent from my phone. This message is confidential. " * 9})
    assert pairlab.mine(rows, **flags)["group"].isna().all()


def test_differing_numbers_keep_texts_apart_unless_the_flag_says_otherwise(flags):
    texts = [f"My order has not arrived, its number is {number}" for number in (17, 18)] + ["It is 10²", "It is 102"]
    found, pairs = pairlab.mine(texts, return_pairs=True, **flags)
    assert found["group"].isna().all() and set(pairs["decided_by"]) == {"numbers"}
    assert list(pairlab.mine(texts, compare_numbers=False, **flags)["group"][:2]) == [1, 1]


def test_many_near_copies_are_one_group(flags):
    draws = random.Random(0)
    texts = [
        f"The app crashes as soon as I open the page of my settings{''.join(draws.choices('!?.', k=7))}"
        for _ in range(400)
    ]
    assert set(pairlab.mine(texts, **flags)["group"]) == {1}


def test_text_that_the_encoder_cannot_read_is_not_joined_by_its_vector(flags):
    found = pairlab.mine(["ขอเงินคืน", "😀", "😡", "привет", "The printer jams"], **flags)
    assert found["group"].isna().all() and "cannot read 4 texts" in found.attrs["summary"]
    assert pairlab.mine(["😀", "😡"], **flags | {"threshold": 0.85})["group"].isna().all()


def test_verdicts_bind_also_against_exact_copies(tickets, flags):
    given = verdicts(("T-1", "T-4", "No"), ("T-6", "T-2", "yes"), ("T-3", "T-7", ""))
    found = pairlab.mine(tickets, verdicts_file=given, **flags).set_index("id")["group"]
    assert found["T-6"] == found["T-2"] and found.fillna(0)["T-1"] != found.fillna(-1)["T-4"]


@pytest.mark.parametrize("seed", range(8))
def test_any_consistent_verdicts_hold(tickets, flags, seed):
    draws = random.Random(seed)
    truth = {name: draws.randrange(3) for name in tickets["id"] if name != "T-5"}
    asked = [draws.sample(sorted(truth), 2) for _ in range(6)]
    given = verdicts(*((a, b, "yes" if truth[a] == truth[b] else "no") for a, b in asked))
    found = pairlab.mine(tickets, verdicts_file=given, **flags | {"min_score": 0.05}).set_index("id")["group"]
    for a, b in asked:
        assert (found.fillna(0)[a] == found.fillna(-1)[b]) == (truth[a] == truth[b])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("T-1", "T-2", "yes"), ("T-2", "T-3", "yes"), ("T-1", "T-3", "no")], "yes along T-1 - T-2 - T-3"),
        ([("T-1", "T-9", "yes")], "line 2: no row with a text has the id 'T-9'"),
        ([("T-1", "T-2", "perhaps")], "neither yes nor no"),
    ],
)
def test_verdicts_that_cannot_hold_are_named(tickets, flags, rows, message):
    with pytest.raises(PairlabError, match=message):
        pairlab.mine(tickets, verdicts_file=verdicts(*rows), **flags)


def test_an_answered_review_sheet_is_kept_and_carried_on(tickets, flags, tmp_path):
    tickets.drop(columns="id").to_csv(tmp_path / "in.csv", index=False)
    files = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.csv"}
    command("mine", **files, **flags)
    sheet = pd.read_csv(review := tmp_path / "out_review.csv", dtype=str)
    assert sheet["verdict"].isna().all() and not pd.concat([sheet["id_1"], sheet["id_2"]]).duplicated().any()
    sheet.assign(verdict="no").to_csv(review, index=False)
    answered = review.read_bytes()
    command("mine", verdicts_file=review, **files, **flags)
    assert review.read_bytes() == answered
    assert [row["verdict"] for row in table(tmp_path / "out_review_2.csv")].count("no") == len(sheet)


def test_the_page_marks_differences_and_keeps_text_as_text(flags, tmp_path):
    texts = [f"<script>alert(1)</script> the printer jams on every page {word}" for word in ("today", "now")]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "out.html").write_text("mine")
    command("mine", input_file=tmp_path / "in.csv", output_file=tmp_path / "out.csv", **flags)
    html = (tmp_path / "out_2.html").read_text()
    assert "<script>alert" not in html
    assert "page <mark>today</mark>" in html
    assert (tmp_path / "out.html").read_text() == "mine"


def test_a_failure_while_writing_leaves_all_older_files(tickets, flags, tmp_path, monkeypatch):
    tickets.to_csv(tmp_path / "in.csv", index=False)
    files = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.csv"}
    command("mine", **files, **flags)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(page, "as_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        command("mine", **files, **flags | {"min_score": 1})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("texts", [[""], ["one"], ["", " "], ["one", "ONE"]])
def test_hardly_anything_to_compare(flags, texts):
    expected = 2 if len(set(map(str.lower, texts))) < len(texts) else 0
    assert pairlab.mine({"text": texts}, top_k=1, **flags)["group"].count() == expected
    assert pairlab.mine({"text": texts}, against_file={"text": [""]}, **flags)["group"].count() == 0


def test_a_pair_model_decides_and_one_that_rejects_all_gets_a_warning(trained, flags, caplog):
    texts = [
        f"The printer number {word} jams"
        for word in map("".join, zip("abcdefghijklmnop", "qrstuvwxyzabcdef", strict=True))
    ]
    model = {"model_name_or_path": trained("cross"), "min_cosine": 0, "sure_cosine": 1, "threshold": 1}
    found, pairs = pairlab.mine(texts, return_pairs=True, **flags, **model)
    assert found["group"].isna().all() and set(pairs["reason"]) == {"rejected by the pair model"}
    assert "rejects all" in caplog.text


@pytest.mark.network
def test_the_multilingual_encoder_finds_paraphrases_in_capitals_and_an_index_names_it_as_the_hub_does(tmp_path):
    same = [
        ("Der Schlüssel zur Garage ist weg", "GARAGENSCHLÜSSEL VERLOREN"),
        ("Die Lieferung ist noch nicht angekommen", "MEINE LIEFERUNG IST IMMER NOCH NICHT DA"),
        ("No puedo abrir la puerta del almacén", "LA PUERTA DEL ALMACÉN NO SE ABRE"),
        ("Принтер не работает", "ПРИНТЕР СЛОМАЛСЯ И НЕ РАБОТАЕТ"),
    ]
    others = ["BITTE MEHR KAFFEE KAUFEN", "DAS DACH IST UNDICHT"]
    texts = [*(text for pair in same for text in pair), *others]
    found, pairs = pairlab.mine(texts, index_dir=tmp_path, max_vetoed=0, top_k=1, return_pairs=True)
    assert list(pairs["row_2"][:8]) == [2, 1, 4, 3, 6, 5, 8, 7]
    # The second pair is a loose paraphrase, which may stay apart.
    assert {*map(tuple, groups(found, "text"))} - {same[1]} == {tuple(sorted(same[n])) for n in (0, 2, 3)}
    assert pairlab.Index.open(tmp_path).store.settings["encoder"] == [MULTILINGUAL]


def test_a_cased_encoder_reads_capitals_as_it_reads_a_usual_spelling(tiny, flags):
    flags |= {"bi_model_name_or_path": tiny.roberta, "top_k": 1, "return_pairs": True}
    _, pairs = pairlab.mine(["URGENT, the VPN is down"], against_file=["Urgent, the VPN is down!"], **flags)
    _, usual = pairlab.mine(["Urgent, the VPN is down"], against_file=["Urgent, the VPN is down!"], **flags)
    assert pairs["cosine"][0] == pytest.approx(usual["cosine"][0], abs=1e-5)


def test_records_that_are_weighed_and_ranked_in_chunks_give_the_same_pairs(tickets, flags, monkeypatch):
    _, whole = pairlab.mine(tickets, top_k=3, return_pairs=True, **flags)
    monkeypatch.setattr("pairlab.duplicates.archive.CHUNK", 2)
    monkeypatch.setattr("pairlab.duplicates.listing.RANKED_RECORDS", 2)
    pd.testing.assert_frame_equal(pairlab.mine(tickets, top_k=3, return_pairs=True, **flags)[1], whole)


def test_the_representative_is_the_tidy_copy(flags):
    titles = ["<b>Dove</b>&nbsp;Shampoo 400ml", "Dove Shampoo 400ml", " KESTREL  TAPE MEASURE", "Kestrel Tape Measure"]
    found = pairlab.mine(pd.DataFrame({"title": titles}), **flags)
    assert list(found["representative"]) == [False, True, False, True]


def test_rows_of_placeholders_are_no_duplicates(flags):
    rows = pd.DataFrame({"title": ["N/A", "N/A", "Oak Table", "Oak Table"], "price": ["0", "0", "0", "0"]})
    found = pairlab.mine(rows, text_columns=list(rows), **flags)
    assert list(found["group"].notna()) == [False, False, True, True]


def test_rows_of_placeholders_do_not_match_one_to_one(flags):
    rows = pd.DataFrame({"title": ["N/A", "Oak Table"]})
    found = pairlab.mine(rows, against_file=rows, one_to_one=True, **flags)
    assert list(found["match_row"].notna()) == [False, True]

"""What the matcher learns from a file and from verdicts, and what it does with two tables."""

import random
import shutil
import string

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pairlab
from pairlab import Index, PairlabError
from pairlab.duplicates import fitting
from pairlab.duplicates.cleaning import symbols
from tests.helpers import command, table

OTHERS = ["Steel watering can for the garden", "Oak bird table with a roof"]


@pytest.fixture
def flags(by_words):
    return by_words


def sentences(count):
    draws = random.Random(0)
    words = ["".join(draws.choices(string.ascii_lowercase, k=6)) for _ in range(6 * count)]
    return ["The {} of a {} is {} in my {} and {} on {}".format(*words[start::count]) for start in range(count)]


def are_joined(flags, first, second, others=("", ""), **more):
    rows = {"title": [first[0], second[0], *OTHERS], "detail": [first[1], second[1], *others]}
    groups = pairlab.mine(rows, text_columns=["title", "detail"], **flags, **more)["group"].fillna(0)
    return groups[0] == groups[1] != 0


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("29.99", "27.50", True),
        ("2024-03-05", "5 March 2024", True),
        ("2024-03-05", "", True),
        ("2024-03-05", "N/A", True),
        ("2024-04-07", "2024-07-04", False),
        ("NV-FD8-GRN", "nv fd8 grn", True),
        ("NV-FD8-GRN", "NV-FD8-SIL", False),
        ("It is about my order 4711 of last week.", "It is about my order 4712 of last week.", False),
    ],
)
def test_in_a_small_file_a_price_may_differ_and_a_date_or_a_code_may_not(flags, first, second, expected):
    title = "Invoice for the repair of a roof at the north depot"
    assert are_joined(flags, (title, first), (title, second), (first, first)) == expected
    assert are_joined(flags, (title, first), (title, second), (first, first), compare_numbers=False)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Wait.... What??!", "“Wait, what…”", True),
        ("Thanks [NAME].", "Thanks [NAME]!", True),
        (":) thank you!", "Thank you :)", True),
        ("好吃，很快！", "好吃很快", True),
        ("Got it :)", "Got it :(", False),
        ("Learn C++", "Learn C", False),
        ("x != y", "x = y", False),
        ("A 5' cable", 'A 5" cable', False),
    ],
)
def test_signs_are_no_punctuation(first, second, expected):
    assert (symbols(first) == symbols(second)) == expected


@pytest.mark.network
def test_short_texts_that_differ_in_punctuation_alone_are_one_group_with_a_real_encoder():
    thanks = ["Thank you!", "Thank you.", "thank you!!!!!"]
    texts = [*thanks, "“Nice try”", "Nice try.", "You thank?", *sentences(300)]
    groups = pairlab.mine(texts, max_vetoed=0)[:6].groupby("group").groups
    assert [list(rows) for rows in groups.values()] == [[0, 1, 2], [3, 4]]


def test_a_title_s_number_may_stand_in_another_field(flags):
    rows = ("Norvik KX4471 wall volume control", "KX4471"), ("Norvik 100W wall volume control", "KX4471")
    assert are_joined(flags, *rows, others=("WC2", "BT9"))


def dated(titles):
    days = pd.date_range("2020-01-01", periods=len(titles), freq="9D").astype(str)
    return {"title": titles, "date": list(days)}


def test_a_file_shows_that_the_dates_of_its_duplicates_differ_but_a_series_does_not(flags):
    flags |= {"text_columns": ["title", "date"]}
    twice = pairlab.mine(dated(sentences(80) + [f"{text} again" for text in sentences(80)]), **flags)
    assert (twice["group"][:80].to_numpy(float) == twice["group"][80:].to_numpy(float)).mean() > 0.9
    assert twice["group_size"].max() == 2
    assert pairlab.mine(dated(sentences(8) * 20), **flags)["group"].isna().all()


def test_a_series_of_orders_stays_apart_however_long(flags):
    texts = [f"Order {number} has not arrived" for number in range(1000, 1300)]
    groups = pairlab.mine([*texts, "Order 1005 has not arrived yet"], **flags)["group"]
    assert list(groups.dropna().index) == [5, 300]


def test_the_threshold_moves_to_a_clear_gap_and_only_to_that():
    draws = np.random.default_rng(0)
    others = draws.normal(-7, 1, 5000)
    assert -3 < fitting._gap(np.concatenate([others, draws.normal(0.5, 1, 500)])) < -2
    assert fitting._gap(draws.exponential(2, 5000) - 8) == 0
    assert fitting._gap(np.concatenate([others, draws.normal(-2.5, 0.4, 500)])) >= 0  # siblings, not duplicates


def test_long_tickets_need_more_evidence_than_short_ones(flags):
    def start(body):
        rows = {"title": sentences(4), "body": [f"{body} {number}" for number in "abcd"]}
        _, pairs = pairlab.mine(rows, top_k=1, return_pairs=True, **flags)
        return float(pairs["evidence"][0].rsplit(" ", 1)[1])

    assert start(" ".join(sentences(20))) < start("It is") - 2


def test_the_evidence_of_the_fields_adds_up_to_the_score(tickets, flags):
    _, pairs = pairlab.mine(tickets, top_k=3, return_pairs=True, **flags)
    scored = pairs[pairs["decided_by"] == "score"]
    evidence = [dict(part.rsplit(" ", 1) for part in cell.split("; ")) for cell in scored["evidence"]]
    assert {tuple(own) for own in evidence} == {("title", "body", "whole record", "rivals", "start")}
    assert list(scored["score"]) == pytest.approx([expit(sum(map(float, own.values()))) for own in evidence], abs=0.06)


PRICED = pd.DataFrame(
    [(f"{text}{end}", price) for text in sentences(12) for end, price in (("", "10.00"), (" now", "12.50"))],
    columns=["title", "price"],
)


def verdicts_on(count, answer):
    return [{"id_1": 2 * pair + 1, "id_2": 2 * pair + 2, "verdict": answer} for pair in range(count)]


def score_of_last_pair(pairs):
    return pairs.set_index(["row_1", "row_2"])["score"][23, 24]


def test_each_verdict_teaches_from_the_first_also_if_all_are_alike(flags):
    def score(count, answer):
        given = {"verdicts_file": verdicts_on(count, answer)} if count else {}
        return score_of_last_pair(pairlab.mine(PRICED, top_k=1, return_pairs=True, **given, **flags)[1])

    assert score(10, "no") < 0.5 < score(0, "")
    assert score(5, "no") < score(1, "no") < score(0, "") < score(1, "yes") < score(5, "yes")


def test_verdicts_teach_that_numbers_may_differ(flags):
    texts = [f"{text} since day {day}" for text in sentences(40) for day in (3, 4)]
    assert pairlab.mine(texts, **flags)["group"].isna().all()
    assert pairlab.mine(texts, verdicts_file=verdicts_on(1, "yes"), **flags)["group"].count() == 2
    assert list(pairlab.mine(texts, verdicts_file=verdicts_on(30, "yes"), **flags)["group_size"]) == [2] * 80


def test_the_sheet_asks_about_every_reason(flags, tmp_path):
    texts = [*PRICED["title"], "Order 17 has not arrived", "Order 18 has not arrived", "It is on", "It is not on"]
    texts += ["The oak bird table has a roof", "The oak dining table has a scratch"]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "in.csv", index=False)
    files = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.csv"}
    command("mine", **files, **flags, review_pairs=4, top_k=10)
    reasons = {(row["id_1"], row["id_2"]): row["reason"] for row in table(tmp_path / "out_pairs.csv")}
    assert {reasons[row["id_1"], row["id_2"]] for row in table(tmp_path / "out_review.csv")} == {
        "alike in meaning and words",
        "not alike enough",
        "alike, but their numbers or codes differ",
        "alike, but only one is negated",
    }


def test_an_index_keeps_its_verdicts_and_what_they_taught(flags, tmp_path):
    folder = tmp_path / "index"
    new = [{"title": f"{PRICED['title'][22]} today", "price": "12.50"}]
    pairlab.mine(PRICED[:23], index_dir=folder, **flags)
    before = Index.open(folder, max_vetoed=0).query(new, top_k=1)
    taught = pairlab.mine(PRICED[:23], index_dir=folder, verdicts_file=verdicts_on(10, "no"), **flags)

    index = Index.open(folder, max_vetoed=0)
    assert before["duplicate"].all()
    assert not index.query(new, top_k=1)["duplicate"].any()
    assert ["2", "verdict"] in index.query(PRICED[:1], top_k=10)[["id_2", "decided_by"]].values.tolist()
    again = pairlab.mine(PRICED[:23][::-1], index_dir=folder, **flags)
    assert again["group"].count() == taught["group"].count() == 0
    assert "learnt from 10 verdicts" in again.attrs["summary"]
    index.remove(1)
    assert len(index.store.learnt().verdicts) == 9


def test_a_sheet_changes_or_erases_the_verdict_that_an_index_has(flags, tmp_path):
    PRICED.to_csv(tmp_path / "in.csv", index=False)
    files = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.csv", "index_dir": tmp_path / "index"}
    pairlab.mine(PRICED, index_dir=files["index_dir"], verdicts_file=verdicts_on(2, "no"), **flags)
    command("mine", **files, **flags)
    sheet = pd.read_csv(tmp_path / "out_review.csv", dtype=str)
    sheet.loc[sheet["earlier_verdict"] == "was no", "verdict"] = ["yes", ""]
    sheet.to_csv(tmp_path / "out_review.csv", index=False)
    command("mine", **files, **flags)
    assert [verdict.same for verdict in Index.open(files["index_dir"]).store.learnt().verdicts] == [True]


def test_an_old_sheet_does_not_undo_what_was_changed_beside_another_output(flags, tmp_path):
    PRICED.to_csv(tmp_path / "in.csv", index=False)
    pd.DataFrame(verdicts_on(2, "yes")).to_csv(tmp_path / "old.csv", index=False)
    flags |= {"input_file": tmp_path / "in.csv", "index_dir": tmp_path / "index"}
    first = {"output_file": tmp_path / "a.csv", "verdicts_file": tmp_path / "old.csv"}
    command("mine", **first, **flags)
    command("mine", output_file=tmp_path / "b.csv", **flags)
    sheet = pd.read_csv(tmp_path / "b_review.csv", dtype=str)
    sheet.loc[sheet["earlier_verdict"] == "was yes", "verdict"] = ["no", ""]
    sheet.to_csv(tmp_path / "b_review.csv", index=False)
    for files in ({"output_file": tmp_path / "b.csv"}, first, first):
        command("mine", **files, **flags)
        assert [verdict.same for verdict in Index.open(flags["index_dir"]).store.learnt().verdicts] == [False]


def test_a_no_holds_for_the_duplicates_of_its_record(flags, tmp_path):
    pairlab.mine(PRICED, index_dir=tmp_path, verdicts_file=verdicts_on(1, "yes"), **flags)
    new, given = [{"title": f"{PRICED['title'][0]} today", "price": "10"}], [{"id_1": 1, "id_2": 1, "verdict": "no"}]
    assert pairlab.mine(new, index_dir=tmp_path, **flags)["match_id"].notna().all()
    assert (
        pairlab.mine(new, index_dir=tmp_path, verdicts_file=given, **flags | {"min_score": 0.01})["match_id"]
        .isna()
        .all()
    )


def test_no_verdicts_make_agreement_count_against_a_pair(flags):
    rows = PRICED.assign(price=["10.00", "10.00"] * 6 + ["10.00", "25.00"] * 6)
    given = verdicts_on(6, "no") + verdicts_on(12, "yes")[6:]
    _, pairs = pairlab.mine(rows, top_k=1, return_pairs=True, verdicts_file=given, **flags)
    price = pairs.set_index("row_1")["evidence"].str.extract(r"price (\S+);")[0].astype(float)
    assert price[1] >= price[23]


def test_an_index_fits_its_matcher_again_when_it_has_doubled_and_answers_each_row_by_itself(flags, tmp_path):
    index = Index.build([{"title": OTHERS[0], "price": ""}], tmp_path, text_columns=["title", "price"], **flags)
    index.add(PRICED)
    assert [field.kind for field in index.store.learnt().matcher.fields] == ["prose", "amount"]
    new = PRICED.assign(title=PRICED["title"] + " today")[:2]
    alone = [index.query(new[row : row + 1], top_k=1)["score"][0] for row in (0, 1)]
    assert list(index.query(new, top_k=1)["score"]) == pytest.approx(alone, abs=1e-4)


LEFT = pd.DataFrame(
    [
        ("A1", "Tunesmith Pro Music Editor Box", "Norvik"),
        ("A2", "Tunesmith Pro Music Editor", "Norvik"),
        ("A3", "Oak Bird Table", "Brightwood"),
        ("A4", "Oak Bird Table", "Brightwood"),
        ("A5", "Steel Watering Can", ""),
    ],
    columns=["id", "title", "brand"],
)
RIGHT = pd.DataFrame(
    [("Norvik", "B1", "Tunesmith Pro: Music Editor"), ("Brightwood", "B2", "Oak Bird Table")],
    columns=["maker", "id", "product"],
)
LINKED = {"against_file": RIGHT, "text_columns": ["title", "brand"], "against_text_column": ["product", "maker"]}


def test_one_to_one_gives_each_row_to_its_best_match_only(flags, tmp_path):
    assert list(pairlab.mine(LEFT, **LINKED, **flags)["canonical_id"]) == ["B1", "B1", "B2", "B2", "A5"]
    flags |= {"one_to_one": True, "unique_file": tmp_path / "new.csv"}
    found, pairs = pairlab.mine(LEFT, return_pairs=True, **LINKED, **flags)
    assert list(found["canonical_id"]) == ["A1", "B1", "B2", "A4", "A5"]
    assert sorted(pairs.loc[pairs["decided_by"] == "one_to_one", "id_1"]) == ["A1", "A4"]
    assert [row["id"] for row in table(tmp_path / "new.csv")] == ["A1", "A4", "A5"]

    given = [{"id_1": "A1", "id_2": "B1", "verdict": "yes"}]
    assert list(pairlab.mine(LEFT, verdicts_file=given, **LINKED, **flags)["canonical_id"][:2]) == ["B1", "A2"]
    with pytest.raises(PairlabError, match="2 verdicts say yes to B1"):
        pairlab.mine(LEFT, verdicts_file=[*given, given[0] | {"id_1": "A2"}], **LINKED, **flags)
    with pytest.raises(PairlabError, match="links two tables"):
        pairlab.mine(LEFT, **flags)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_clean_file_has_the_fullest_row_of_each_group_and_all_others(flags, tmp_path, suffix):
    rows = pd.DataFrame(
        {
            "id": ["007", "008", "009", "010"],
            "name": ["Ann Example", "Ann Example", "", "=Bo Sampleton"],
            "street": ["40 Marsh Street", "40 Marsh St", "", "75 Quay Avenue"],
            "phone": ["", "555 0143", "", "555 0188"],
        }
    )
    source, unique = tmp_path / f"in.{suffix}", tmp_path / f"unique.{suffix}"
    if suffix == "csv":
        rows.to_csv(source, index=False)
    else:
        rows.replace("=Bo Sampleton", "Bo Sampleton").to_excel(source, index=False)
    files = {"input_file": source, "output_file": tmp_path / f"out.{suffix}"}
    command("mine", **files, unique_file=unique, **flags)
    assert [row["canonical_id"] for row in table(files["output_file"])] == ["008", "008", "009", "010"]
    assert [row["id"] for row in table(unique)] == ["008", "009", "010"]
    assert list(table(unique)[0]) == list(rows)
    with pytest.raises(PairlabError, match="also one of the other files"):
        command("mine", **files, unique_file=source, **flags)


@pytest.mark.parametrize(
    ("columns", "compared"),
    [
        (["first_name", "surname", "Phone", "source", "notes_count"], "first_name (name), surname (name), Phone"),
        (["subject", "name", "email"], "subject (name)."),
        (["title", "brand", "created"], "title (name), brand (name)."),
    ],
)
def test_the_usual_fields_of_records_are_compared_unasked_but_not_those_of_a_ticket_s_sender(flags, columns, compared):
    rows = pd.DataFrame([["Ann Example"] * len(columns), ["Bo Sampleton"] * len(columns)], columns=columns)
    assert f"Compared: {compared}" in pairlab.mine(rows, **flags).attrs["summary"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_shows_doubtful_groups_with_their_evidence_and_can_be_searched(flags, tmp_path):
    from playwright.sync_api import sync_playwright

    PRICED.to_csv(tmp_path / "in.csv", index=False)
    given = {"verdicts_file": tmp_path / "no.csv", "min_score": 0.2}
    pd.DataFrame(verdicts_on(6, "no")).to_csv(given["verdicts_file"], index=False)
    command("mine", input_file=tmp_path / "in.csv", output_file=tmp_path / "out.csv", **flags | given)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "out.html").as_uri())
        assert page.locator("h2").first.inner_text() == "Doubtful groups"
        assert "price" in page.locator(".evidence").first.inner_text()
        words = PRICED["title"][20].split()[1:5:3]
        everything = page.locator("article:visible").count()
        page.get_by_role("searchbox").fill(" ".join(words).upper())
        shown = page.locator("article:visible").all_text_contents()
        assert 0 < len(shown) < everything
        assert all(word in text for word in words for text in shown)

"""What the labelling page keeps and claims, without a browser."""

import re
import signal
from pathlib import Path

import pandas as pd
import pytest

import pairlab
from data_utils.inputs import InputArguments
from pairlab import PairlabError
from pairlab.journal import Overtaken
from pairlab.labelling.arguments import LabelArguments
from pairlab.serving.review import running
from pairlab.serving.review.labels import LabelWork
from pairlab.serving.review.work import QUEUE, SKIP
from tests.helpers import command, table, write_csv
from tests.serving.review.sheets import WORDS, labels, truth, type_into, write_sheet

SOUP, BED, WAITER = "tasty soup number 30", "clean bed number 31", "kind waiter number 32"
FIRST = "tasty soup number 0"


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_sheet(Path("in.csv"))


@pytest.fixture
def start(model_flags):
    """Do what the command does before it opens the page. To drop the result is as good as a kill."""

    def start(source="in.csv", output="out.csv", **flags):
        args = LabelArguments(review=True, **model_flags, **flags)
        return refitted(LabelWork(InputArguments(source), args, Path(output)))

    return start


@pytest.fixture
def write(model_flags):
    """Run the command without the page, and return the user's labels in its output."""

    def write(source="in.csv", output="out.csv", **flags):
        command("label", input_file=source, output_file=output, **model_flags, **flags)
        return labels(output) if "label" in table(output)[0] else None

    return write


def refitted(work):
    work.refit()
    work.update()
    return work


def card_of(work, text):
    return next(card for card in map(work.card, work.fit.rows) if card.text == text)


def answer(work, text, names):
    work.update()
    work.save(card_of(work, text).key, names)
    work.update()


def answer_next(work, count, skips=lambda card: False):
    cards = []
    for _ in range(count):
        cards.append(work.card(work.lists()[QUEUE][0]))
        work.save(cards[-1].key, SKIP if skips(cards[-1]) else [truth(cards[-1].text)])
        work.update()
    return cards


def test_the_output_is_that_of_a_sheet_with_the_same_labels(start, write):
    cards = answer_next(start(), 12, skips=lambda card: card.text.endswith(("3", "4")))
    typed = {card.text: "?" if card.text.endswith(("3", "4")) else truth(card.text) for card in cards}
    assert "?" in typed.values()
    rows = [(row["text"], typed.get(row["text"], row["label"])) for row in table("in.csv")]
    write_csv(Path("typed.csv"), [("text", "label"), *rows])
    write("typed.csv", "by_hand.csv")
    write()
    assert Path("out.csv").read_bytes() == Path("by_hand.csv").read_bytes()
    assert b"soup" not in Path("out.csv.review.sqlite").read_bytes()


@pytest.mark.exhaustive
def test_a_round_from_an_output_that_a_kill_has_left_behind_has_all_answers(start, write):
    answer(start(), SOUP, ["room"])
    write()
    work = start()
    answer(work, SOUP, ["food"])
    answer(work, BED, ["room"])
    answer(work, FIRST, None)
    type_into(Path("out.csv"), {WAITER: "staff"})
    found = write("out.csv", "next.csv")
    assert [found.get(text) for text in (SOUP, BED, WAITER, FIRST)] == ["food", "room", "staff", None]


@pytest.mark.parametrize("edited", [pytest.param("in.csv", marks=pytest.mark.exhaustive), "out.csv"])
def test_what_is_typed_into_a_sheet_while_the_page_is_open_joins_its_answers(start, write, edited):
    work = start()
    answer(work, SOUP, ["room"])
    write()
    answer(work, BED, ["room"])
    type_into(Path(edited), {SOUP: "staff", WAITER: "food", FIRST: ""})
    refitted(work)
    shown = [card_of(work, text).answer for text in (SOUP, BED, WAITER, FIRST)]
    assert shown == [["staff"], ["room"], ["food"], None]

    answer(work, WAITER, ["staff"])  # the later word holds, though the sheet still has the earlier
    refitted(work)
    found = write()
    assert [found.get(text) for text in (SOUP, BED, WAITER, FIRST)] == ["staff", "room", "staff", None]


def test_a_label_from_the_page_can_be_changed_back_or_removed_in_the_output(start, write):
    work = start()
    answer(work, FIRST, ["room"])
    answer(work, BED, ["room"])
    write()
    type_into(Path("out.csv"), {FIRST: "food", BED: ""})
    found = write("out.csv", "next.csv")
    assert [found.get(FIRST), found.get(BED)] == ["food", None]
    with pytest.raises(PairlabError, match="has 1 label of yours that in.csv lacks"):
        write()


def test_an_output_is_not_replaced_once_its_journal_is_gone(start, write):
    answer(start(), SOUP, ["food"])
    write()
    Path("out.csv.review.sqlite").unlink()
    for run in (start, write):
        with pytest.raises(PairlabError, match="has 1 label of yours .* delete both"):
            run()
    assert labels("out.csv")[SOUP] == "food"


def test_a_label_that_was_emptied_in_the_output_does_not_come_back(start, write):
    answer(start(), SOUP, ["food"])
    write()
    type_into(Path("out.csv"), {SOUP: "", FIRST: ""})
    with pytest.raises(PairlabError, match="emptied 2 labels"):
        write()
    start()
    assert not {SOUP, FIRST} & set(write())


@pytest.mark.parametrize("ids", [["007", "8", "9", "10"], ["a", "b", "c", "c"]], ids=["ids", "other cells"])
def test_answers_on_copies_of_a_text_follow_their_rows(start, write, ids, caplog):
    rows = [(id, text, "") for id, text in zip(ids, [SOUP, SOUP, SOUP, BED], strict=True)]
    write_csv(Path("in.csv"), [("ticket", "text", "label"), *rows])
    work = start()
    for key, name in zip(work.fit.rows, ("food", "room"), strict=False):
        work.save(key, [name])
    write_csv(Path("in.csv"), [("ticket", "text", "label", "new"), *((*row, "x") for row in reversed(rows))])
    write(text_columns="text", label_column="label")
    assert [row["label"] for row in table("out.csv")] == ["", "", "room", "food"]
    write_csv(Path("in.csv"), [("ticket", "text", "label"), *rows[1:]])
    assert [work.card(key).answer for key in refitted(work).fit.rows] == [["room"], None, None]
    assert "1 answer from the page ('food')" in caplog.text


def test_one_set_of_tags_is_no_error_and_rows_are_numbered_as_in_a_spreadsheet(start, write, monkeypatch, capsys):
    write_csv(Path("in.csv"), [("text", "label"), ("two\nlines", ""), (SOUP, ""), (BED, "")])
    flags = {"problem_type": "multi_label_classification"}
    work = start(**flags)
    answer(work, SOUP, ["food", "room"])
    assert card_of(refitted(work), SOUP).heading == "Row 3"
    monkeypatch.setattr("pairlab.serving.review.labels.review", lambda work: None)
    command("label", input_file="in.csv", output_file="out.csv", review=True, **flags)
    assert "another label than 'food; room'" in capsys.readouterr().out


def test_the_page_says_why_audit_answers_have_stopped_counting(start):
    work = start()
    first = answer_next(work, 6)[1]
    work.save(first.key, None)
    assert "2 audit rows that you have answered do not count yet" in refitted(work).standing().sentences[-1]


def test_two_processes_see_each_other_and_overwrite_nothing(start, write):
    one, other = start(), start()
    answer(one, SOUP, ["food"])
    with pytest.raises(Overtaken):
        other.save(card_of(other, SOUP).key, ["room"])
    answer(other, BED, ["room"])
    assert card_of(other, SOUP).answer == ["food"]
    assert write().items() >= {SOUP: "food", BED: "room"}.items()


def test_answers_do_not_go_into_another_column(start, write):
    answer(start(), SOUP, ["food"])
    write_csv(Path("in.csv"), [("text", "mood"), (SOUP, ""), (BED, "good"), (WAITER, "bad")])
    with pytest.raises(PairlabError, match="has your answers for 'label'"):
        write(label_column="mood")


def test_a_damaged_journal_is_named(write):
    Path("out.csv.review.sqlite").write_text("something else " * 20)
    with pytest.raises(PairlabError, match="Cannot use out.csv.review.sqlite"):
        write()


def test_every_second_row_is_an_audit_row_and_shows_nothing_of_the_model(start):
    names = [f"class {number}" for number in range(9)]
    work = start(classes=names)
    cards = answer_next(work, 4) + answer_next(refitted(work), 4)
    assert [card.is_audit for card in cards] == [False, True] * 4
    work.save(cards[-1].key, None)
    for card in (*cards[1::2], refitted(work).card(cards[-1].key), work.card(cards[1].key)):
        assert (card.suggestion, card.chances, card.choices) == (None, {}, [*names, *WORDS])
    assert work.lists()[QUEUE][0] == cards[-1].key
    assert all(card.choices[:1] == card.suggestion for card in cards[::2])


def claims(work):
    return [sentence for sentence in work.standing().sentences if "%" in sentence]


@pytest.mark.exhaustive
def test_claims_are_made_only_at_fixed_sizes_and_count_skipped_rows_as_errors(start):
    write_sheet(Path("in.csv"), rows=270)
    work = start(target_precision=0.9)
    answer_next(work, 20)
    assert not claims(refitted(work))
    answer_next(work, 20)
    first = claims(refitted(work))
    assert "accuracy: 100%" in first[0]
    answer_next(work, 20)
    assert claims(refitted(work)) == first
    answer_next(work, 20)
    assert re.search(r"\d+ rows can be accepted", claims(refitted(work))[1])

    answer_next(work, 40, skips=lambda card: card.is_audit)
    assert int(re.search(r"accuracy: (\d+)%", claims(refitted(work))[0])[1]) < 75
    assert len(work.lists()["Skipped"]) == 20


@pytest.mark.exhaustive
def test_a_suspect_label_leaves_its_list_once_it_is_given_again(start):
    write_sheet(Path("in.csv"), labelled=30)
    work = start()
    answer(work, SOUP, ["room"])
    assert [work.item(key, "Suspect").text for key in refitted(work).lists()["Suspect"]] == [SOUP]
    answer(work, SOUP, ["room"])
    assert refitted(work).lists()["Suspect"] == []


def test_a_skipped_row_is_no_class_where_placeholders_are(start, write):
    answer(start(skip_doubtful_labels=False), SOUP, SKIP)
    assert SOUP not in write(skip_doubtful_labels=False)


@pytest.mark.parametrize("suffix", ["xlsx", pytest.param("parquet", marks=pytest.mark.exhaustive)])
def test_tags_go_into_their_columns(start, write, suffix):
    frame = pd.read_csv("in.csv")
    marks = {name: (frame["label"] == name).astype(float).where(frame["label"].notna()) for name in WORDS}
    save = pd.DataFrame.to_excel if suffix == "xlsx" else pd.DataFrame.to_parquet
    files = f"in.{suffix}", f"out.{suffix}"
    save(frame[["text"]].assign(**marks), files[0], index=False)
    work = start(*files)
    for text, names in ((SOUP, ["food", "Staff"]), (BED, []), (WAITER, SKIP)):
        answer(work, text, names)
    with pytest.raises(PairlabError, match="'wine' has no column"):
        answer(work, SOUP, ["wine"])
    write(*files)
    write(files[1], "next.csv")
    rows = table("next.csv")[30:33]
    assert [[row[name] for name in WORDS] for row in rows] == [["1", "0", "1"], ["0", "0", "0"], ["", "", ""]]
    assert [row["label_source"] for row in rows] == ["given", "given", "model"]


def test_an_answer_that_is_no_class_is_refused(start):
    work = start()
    for names in ([], ["food", "room"], [" "], ["x" * 201]):
        with pytest.raises(PairlabError):
            answer(work, SOUP, names)
    assert not Path("out.csv.review.sqlite").exists()


def test_ctrl_c_writes_the_output_and_the_secret_is_in_no_command_line(write, monkeypatch):
    links = []

    def interrupt(link):
        links.append((link, next(Path().glob(".review-*")).stat().st_mode))
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(running.webbrowser, "open", interrupt)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    assert write(review=True) == labels("in.csv")
    signal.signal(signal.SIGINT, before)
    ((link, mode),) = links
    assert "#" not in link
    assert mode & 0o077 == 0


def test_the_keyword_needs_a_place_for_the_answers():
    with pytest.raises(PairlabError, match="needs an output_file"):
        pairlab.label("in.csv", review=True)

"""What a person types into review sheets is used and carried on over several rounds, or the command says why not."""

import shutil
import subprocess

import pandas as pd
import pytest

import pairlab
from pairlab import PairlabError
from tests.helpers import command, sample_rows

OPENING = "Hello support team, I am writing to you because "
TEXTS = [OPENING + text for text in ("my printer jams", "I was billed twice", "I forgot my password", "it rains")]


class User:
    """Mines `rows` into out.csv. Only verdicts make groups."""

    def __init__(self, folder, flags):
        self.folder, self.flags = folder, flags | {"min_score": 1}
        self.rows = pd.DataFrame({"text": TEXTS})

    def mine(self, sheet=None):
        """Return the texts of each group."""
        self.rows.to_csv(self.folder / "in.csv", index=False)
        files = {"input_file": self.folder / "in.csv", "output_file": self.folder / "out.csv"}
        command("mine", verdicts_file=sheet and self.folder / sheet, **files, **self.flags)
        return {frozenset(texts) for _, texts in pd.read_csv(self.folder / "out.csv").groupby("group")["text"]}

    def read(self, sheet):
        return pd.read_csv(self.folder / sheet, dtype=str, keep_default_na=False)

    def edit(self, sheet, change):
        change(self.read(sheet)).to_csv(self.folder / sheet, index=False)

    def type(self, sheet, row, **cells):
        """Fill cells of a row, and return its two texts."""
        frame = self.read(sheet)
        for column, cell in cells.items():
            frame.loc[frame.index[row], column] = cell
        frame.to_csv(self.folder / sheet, index=False)
        return frozenset(frame.iloc[row][["text_1", "text_2"]])


@pytest.fixture
def user(tmp_path, flags):
    return User(tmp_path, flags)


@pytest.mark.parametrize("ids", [None, [1, 2, 3, 4], ["a", "b", "c", "d"], [3, 1, 1, 2]])
def test_verdicts_and_notes_follow_their_records_and_outlast_earlier_commands(user, ids):
    user.rows = user.rows.assign(id=ids) if ids else user.rows
    user.mine()
    first = user.type("out_review.csv", 0, verdict="yes", note="ask Kim")
    user.type("out_review.csv", 1, verdict="unsure", note="later")
    user.edit("out_review.csv", lambda sheet: sheet[::-1])
    user.rows = user.rows[::-1].assign(id=ids) if ids == [1, 2, 3, 4] else user.rows[::-1]
    assert user.mine() == {first}  # the first command again

    second = user.type("out_review_2.csv", list(user.read("out_review_2.csv")["note"]).index("later"), verdict="Y")
    assert user.mine("out_review.csv") == {first, second}
    newest = user.read("out_review_3.csv").query("verdict != ''")
    assert sorted(newest[["verdict", "note"]].values.tolist()) == [["yes", "ask Kim"], ["yes", "later"]]


@pytest.mark.parametrize("verdict", ["", "no"])
def test_a_verdict_can_be_taken_back_after_a_spreadsheet_has_respelt_its_ids(user, verdict):
    user.rows = user.rows.assign(id=["007", "019", "042", "099"])
    user.mine()
    pair = user.type("out_review.csv", 0, verdict="yes")
    user.edit("out_review.csv", lambda sheet: sheet.astype({"id_1": int, "id_2": int}))
    assert user.mine() == {pair}
    user.type("out_review_2.csv", -1, verdict=verdict)
    assert user.mine() == set()


def test_after_a_refit_scores_do_not_move_with_min_score(flags):
    rows = pd.DataFrame(sample_rows("pairs_train.csv")[:60])
    texts = {"text": [*rows["sentence1"], *rows["sentence2"]]}
    _, pairs = pairlab.mine(texts, top_k=1, return_pairs=True, **flags)
    pairs = pairs[pairs["row_1"] < pairs["row_2"]].drop_duplicates("row_1").drop_duplicates("row_2")
    judged = pairs.iloc[::2]
    verdicts = judged[["id_1", "id_2"]].assign(verdict=judged["score"] > judged["score"].quantile(0.2))
    scores = []
    for min_score in (0.55, 0.8):
        options = flags | {"min_score": min_score, "verdicts_file": verdicts}
        groups, found = pairlab.mine(texts, top_k=1, return_pairs=True, **options)
        assert "The matcher has learnt from" in groups.attrs["summary"]
        by_score = found[found["decided_by"] == "score"].set_index(["row_1", "row_2"])
        scores.append(by_score["score"])
        accepted = by_score[by_score["duplicate"]]["score"]
        twos = [set(group.index + 1) for _, group in groups.groupby("group") if len(group) == 2]
        in_twos = {pair[0]: score for pair, score in accepted.items() if set(pair) in twos}
        assert in_twos
        assert {row: groups["group_confidence"][row - 1] for row in in_twos} == pytest.approx(in_twos, abs=1e-3)
    both = pd.concat(scores, axis=1, join="inner").to_numpy()
    assert len(both) > 10
    assert both[:, 0] == pytest.approx(both[:, 1], abs=1e-5)


def test_a_verdict_can_be_changed_or_erased_in_any_sheet(user):
    user.mine()
    pair = user.type("out_review.csv", 0, verdict="no")
    user.mine("out_review.csv")
    user.type("out_review.csv", 0, verdict="yes")
    assert user.mine("out_review_2.csv") == {pair}
    user.type("out_review_3.csv", -1, verdict="no")
    assert user.mine("out_review_3.csv") == set()
    user.type("out_review_4.csv", -1, verdict="yes")
    assert user.mine() == {pair}
    user.type("out_review_5.csv", -1, verdict="")
    assert user.mine("out_review_5.csv") == set()


def test_the_newest_sheet_is_enough_and_the_next_comes_after_it(user, tmp_path):
    user.mine()
    pair = user.type("out_review.csv", 0, verdict="yes")
    user.mine("out_review.csv")
    (tmp_path / "out_review.csv").unlink()
    assert user.mine() == {pair}
    assert user.read("out_review_3.csv")["verdict"].iloc[-1] == "yes"


def test_verdicts_in_a_copy_of_the_pairs_file_are_used_without_its_other_rows_and_columns(user, tmp_path):
    user.flags["top_k"] = 3
    user.mine()
    user.read("out_pairs.csv").assign(verdict="").to_csv(tmp_path / "mine.csv", index=False)
    pair = user.type("mine.csv", 0, verdict="yes")
    assert user.mine("mine.csv") == {pair}
    assert list(user.read("out_review.csv")) == ["id_1", "id_2", "text_1", "text_2", "verdict", "earlier_verdict"]


def test_sheets_that_disagree_and_an_answer_in_the_wrong_column_are_named(user):
    user.mine()
    user.type("out_review.csv", 0, verdict="yes")
    user.mine()
    user.type("out_review_2.csv", 0, earlier_verdict="no")
    with pytest.raises(PairlabError, match="out_review_2.csv, line 2: 'no' stands under earlier_verdict"):
        user.mine()
    user.type("out_review_2.csv", -1, verdict="no")
    user.edit("out_review_2.csv", lambda sheet: sheet.drop(columns="earlier_verdict"))
    with pytest.raises(PairlabError, match="out_review.csv, line 2 and .*out_review_2.csv, line .* both yes and no"):
        user.mine("out_review_2.csv")


@pytest.mark.parametrize(
    ("deleted", "message"),
    [(["id_1"], None), (["text_2"], "rows may have moved"), (["text_1", "text_2"], "moved"), (["verdict"], "heading")],
)
def test_a_sheet_without_a_column_is_used_or_refused(user, deleted, message):
    user.mine()
    pair = user.type("out_review.csv", 0, verdict="yes", answer="yes")
    user.edit("out_review.csv", lambda sheet: sheet.drop(columns=deleted))
    user.rows = user.rows[::-1]
    if message is None:
        assert user.mine() == {pair}
        return
    with pytest.raises(PairlabError, match=message):
        user.mine()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_sheet_that_libreoffice_has_saved_as_a_workbook_is_used(user, tmp_path):
    texts = ["=1+1 is wrong", "-2 degrees\r\nin the hall", "@shop is  down ", "'quoted' café"]
    user.rows = pd.DataFrame({"id": ["007", "1.10", "12345678901234567890", "2024-03-01"], "text": texts})
    user.mine()
    asked = user.read("out_review.csv")
    user.edit("out_review.csv", lambda sheet: sheet.assign(verdict="yes"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--infilter=CSV:44,34,76", "--convert-to", "xlsx", "out_review.csv"]
    subprocess.run(["soffice", profile, *convert], cwd=tmp_path, check=True, capture_output=True)
    asked.to_csv(tmp_path / "out_review.csv", index=False)
    user.mine()
    groups = user.read("out.csv").set_index("id")["group"]
    assert list(groups[asked["id_1"]]) == list(groups[asked["id_2"]])
    assert set(groups) == {"1", "2"}


def verdict_on(first, second, answer="yes", **texts):
    return [{"id_1": first, "id_2": second, "verdict": answer, **texts}]


def test_an_edited_text_keeps_its_verdict_only_by_a_lasting_id(flags):
    given = verdict_on(1.0, 2, text_1=TEXTS[0], text_2=TEXTS[1])
    rows = {"id": [1, 2, 3, 4], "text": [f"{TEXTS[0]} again", *TEXTS[1:]]}
    flags |= {"min_score": 1, "verdicts_file": given}
    assert list(pairlab.mine(rows, id_column="id", **flags)["group"].notna()) == [True, True, False, False]
    with pytest.raises(PairlabError, match="no row has the text given for '1' now"):
        pairlab.mine(rows["text"], **flags)
    with pytest.raises(PairlabError, match="the text given for '1' is that of '4'"):
        pairlab.mine(rows | {"text": TEXTS[::-1]}, id_column="id", **flags)


def test_one_repeated_id_does_not_turn_the_others_into_row_numbers(flags):
    rows, flags["min_score"] = {"id": [3, 3, 1, 2], "text": TEXTS}, 1
    found = pairlab.mine(rows, verdicts_file=verdict_on(1, 2), **flags)
    assert list(found["group"].notna()) == [False, False, True, True]
    with pytest.raises(PairlabError, match="2 rows have the id '3'"):
        pairlab.mine(rows, verdicts_file=verdict_on(1, 3), **flags)


def test_a_no_between_two_copies_holds_after_they_have_moved(flags):
    given = verdict_on(1, 2, "no", text_1=TEXTS[0], text_2=TEXTS[0])
    found = pairlab.mine([*TEXTS[1:], TEXTS[0], TEXTS[0]], verdicts_file=given, **flags | {"min_score": 1})
    assert found["group"].isna().all()


def test_verdicts_bind_against_an_index(flags, tmp_path):
    flags |= {"min_score": 1, "index_dir": tmp_path}
    pairlab.mine(TEXTS[:3], **flags)
    given = verdict_on(2, 1, text_1=TEXTS[3], text_2=TEXTS[2]) + verdict_on(
        1, 1, "no", text_1=TEXTS[0], text_2=TEXTS[0]
    )
    found = pairlab.mine([TEXTS[3], TEXTS[0]], verdicts_file=given, add_to_index=True, **flags)
    assert list(found["match_text"].fillna("")) == [TEXTS[2], ""]

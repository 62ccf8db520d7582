"""Which columns are read, what their labels mean, and how the validation rows are held out."""

import datasets
import pytest

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.corpus import load_corpus
from data_utils.errors import DataError
from data_utils.inputs import InputArguments
from data_utils.loading import load_data

CODES = [100 + 10 * number for number in range(25)]


def labelled(labels, column="label", texts=1):
    names = ["text"] if texts == 1 else ["text1", "text2"]
    return {**{name: [f"{name} {number}" for number in range(len(labels))] for name in names}, column: labels}


def load(labels, column="label", texts=1, **flags):
    return load_data(DataArguments(train_file=labelled(labels, column, texts), validation_fraction=0, **flags), texts)


def labels_of(data, split="train"):
    return [row["label"] for row in data.splits[split]]


def test_training_pretraining_and_prediction_name_their_columns(caplog):
    tickets = {"id": [1, 2], "subject": ["a", "b"], "comment": ["c", "d"], "category": ["x", "y"]}
    load_data(DataArguments(train_file=tickets), 1)
    assert "text from 'subject', 'comment', the label from 'category', the id from 'id'." in caplog.text
    caplog.clear()
    load_corpus(SourceArguments(train_file=tickets, text_columns=["subject"]))
    assert "reading the text from 'subject'.\n" in caplog.text
    caplog.clear()
    source = InputArguments(tickets | {"note": ["Ask about this one again", None]})
    source.open(1), source.open(1)
    assert [(record.levelname, "--text_columns" in record.message) for record in caplog.records] == [("WARNING", True)]


PAPERS = {
    "title": ["Editorial", "Editorial", None],
    "what it says": ["Five papers on stone bridges", "本刊明年起改为开放获取出版", "Author fees are explained here"],
    "printed": ["Monday 5 May 2025", "Tuesday 6 May 2025", "Friday 9 May 2025"],
    "review": [True, False, True],
    "editor": ["Jo Lee", "Max Roth", "Ana Maria Diaz"],
    "label": ["a", "b", "a"],
}


def test_every_command_reads_all_columns_of_prose_and_no_others():
    fields = list(zip((title or "" for title in PAPERS["title"]), PAPERS["what it says"], strict=True))
    joined = [("\n".join(own).strip(),) for own in fields]
    trained_on = load_data(DataArguments(train_file=PAPERS, validation_fraction=0), 1).splits["train"]
    assert [row["texts"] for row in trained_on] == joined
    assert [texts for _, texts in InputArguments(PAPERS).open(1)[1]] == joined
    assert [texts for _, texts in InputArguments(PAPERS).open_records(None, lambda _: None)[1]] == fields
    corpus = load_corpus(SourceArguments(train_file=PAPERS)).splits["train"]
    assert [row["texts"][0] for row in corpus] == [text for own in fields for text in own if text]


def test_two_columns_of_prose_are_a_pair_whatever_their_names():
    pairs = {"left": PAPERS["what it says"], "right": PAPERS["what it says"][::-1], "editor": PAPERS["editor"]}
    assert InputArguments(pairs).open(2)[0].text_columns == ["left", "right"]
    with pytest.raises(DataError, match="--text_columns A B"):
        InputArguments(pairs | {"third": pairs["left"]}).open(2)


@pytest.mark.parametrize("slip", ["Biling", "billing.", "Billing?", "Lgoin", "Late delivrey", "?", "TBD", "unsure"])
def test_a_slip_is_named_and_is_no_class(caplog, slip):
    classes = ["Billing", "Late delivery", "Login"]
    assert load([*classes * 4, slip]).label_names == classes
    assert repr(slip) in caplog.text
    assert slip in load([*classes * 4, slip], skip_doubtful_labels=False).label_names


@pytest.mark.parametrize(
    ("common", "rare"),
    [("relevant", "irrelevant"), ("import", "export"), ("tier1", "tier2"), ("Type A", "Type B"), ("C", "C++")],
)
def test_a_rare_class_with_a_similar_name_stays(common, rare):
    assert rare in load([common, "other"] * 6 + [rare]).label_names


def test_doccano_s_tags_are_split_and_c_sharp_is_not():
    data = load(["C#", "C##java", "java#sql", "sql"], problem_type="multi_label_classification")
    assert labels_of(data) == [["C#"], ["C#", "java"], ["java", "sql"], ["sql"]]
    assert load(["C#", "F#", "room#1", "room#2"]).label_names == ["C#", "F#", "room#1", "room#2"]


def test_a_second_table_is_read_from_the_same_columns():
    titles = {"Title": ["a", "b"], "label": [0, 1]}
    both = {"title": ["c", "d"], "body": ["e", "f"], "label": [0, 1]}
    assert load_data(DataArguments(train_file=titles, test_file=both), 1).splits["test"][0]["texts"] == ("c",)
    corpus = load_corpus(SourceArguments(train_file=titles, validation_file=both))
    assert corpus.splits["validation"][0]["texts"] == ("c",)
    table, _ = InputArguments(titles).open(1)
    assert next(InputArguments(both).open(1, like=table)[1])[1] == ("c",)
    assert next(InputArguments({"review": ["g"]}).open(1, like=table)[1])[1] == ("g",)
    with pytest.raises(DataError, match="read from 'title', 'body', but .* has only 'Title'.* --text_columns Title"):
        load_data(DataArguments(train_file=both, test_file=titles), 1)


@pytest.mark.parametrize("names", [("Anchor", "Positive", "Negative"), ("sent0", "sent1", "hard_neg")])
def test_anchor_positive_and_negative_columns(names):
    table = dict(zip(names, (["a", "b"], ["c", "d"], ["e", None]), strict=True))
    rows = load_corpus(SourceArguments(train_file=table), "auto").splits["train"]
    assert [row["texts"] for row in rows] == [("a", "c", "e"), ("b", "d")]
    assert len(load_corpus(SourceArguments(train_file=table), "dropout").splits["train"]) == 5
    assert [texts for _, texts in InputArguments(table).open(2)[1]] == [("a", "c"), ("b", "d")]


@pytest.mark.parametrize(
    ("labels", "column", "texts", "classes"),
    [
        (CODES * 3, "label", 1, 25),
        (CODES, "category", 1, 25),
        (CODES * 3, "Category", 2, 25),
        (["1.1", "1.2", "2.1"], "class", 1, 3),
        (CODES * 3, "score", 1, 0),
        (CODES * 3, "label", 2, 0),
        ([0.5, 1.5], "label", 1, 0),
    ],
)
def test_numbers_are_class_codes_or_scores(labels, column, texts, classes):
    assert len(load(labels, column, texts).label_names or ()) == classes


def test_whole_numbers_that_seldom_repeat_need_the_flag():
    with pytest.raises(DataError, match="25 different whole numbers in 25 rows.* --problem_type"):
        load(CODES)
    assert labels_of(load(CODES, problem_type="regression")) == CODES
    assert labels_of(load(CODES, problem_type="classification")) == list(map(str, CODES))


@pytest.mark.parametrize(
    ("labels", "separator", "expected"),
    [
        (["3,000", "1,250", "40"], "point", [3000, 1250, 40]),
        (["3,000", "1,250", "40"], "comma", [3, 1.25, 40]),
        (["1,250,000", "1,250.5", "40"], "point", [1250000, 1250.5, 40]),
        (["3.000", "2,5", "1.250,5"], "comma", [3000, 2.5, 1250.5]),
    ],
)
def test_a_possible_thousands_separator_needs_the_flag(labels, separator, expected):
    for problem_type in ("auto", "regression"):
        with pytest.raises(DataError, match="line 2: .* --decimal_separator"):
            load(labels, problem_type=problem_type)
    assert labels_of(load(labels, problem_type="regression", decimal_separator=separator)) == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1,250", "0,125", "3"], [1.25, 0.125, 3]),
        (["1.000", "2.500", "4"], [1, 2.5, 4]),
        (["1", "1,5", "2", "2,5", "5"], [1, 1.5, 2, 2.5, 5]),
        (["1", "2", "1,2", "2,2"], [1, 2, 1.2, 2.2]),
    ],
)
def test_clear_decimals_are_scores(labels, expected):
    assert labels_of(load(labels)) == expected


def test_thousands_in_test_scores_and_in_class_names():
    with pytest.raises(DataError, match="test_file.* line 2: the label '1,200'"):
        load(["10.5", "900"], test_file=labelled(["1,200", "30"]))
    assert labels_of(load(["0,5", "2"], test_file=labelled(["1,200"])), "test") == [1.2]
    assert load(["1,000", "1", "1,0"], problem_type="classification").label_names == ["1", "1,000"]


@pytest.mark.parametrize(
    "labels",
    [
        [["a"], ["a", "b"], ["b"]],
        ["['a']", "['a', 'b']", "['b']"],
        ["a", "a, b", "b"],
        ["a", "a;b", "b;c", "c"],
        ["a", "a|b", "c|b"],
        ["a", "a#b", "b"],
        ["1", "1,3", "3", "2", "2,3"],
        ["1", "4,7,12", "9"],
    ],
)
def test_tags_are_not_taken_for_classes(labels):
    with pytest.raises(DataError, match="line 3: .* several tags.* --problem_type multi_label_classification"):
        load(labels)
    assert len(load(labels, problem_type="classification").label_names) == len(labels)


def test_class_names_may_hold_commas():
    names = ["No", "Food, drink", "Yes", "Yes, partly"]
    assert labels_of(load(names)) == names


def test_a_column_for_each_tag_is_named():
    table = {"text": ["a", "b"], "billing": [0, 1], "login": [1, 1]}
    with pytest.raises(
        DataError, match="for each tag: 'billing', 'login'.* multi_label_classification.* --label_column"
    ):
        load_data(DataArguments(train_file=table), 1)


def pairs(count):
    return [{"text1": f"b{number}", "text2": f"{'ac'[number % 2]}", "label": number % 3} for number in range(count)]


def test_both_orders_of_a_pair_stay_on_one_side():
    rows = pairs(100) + [{**row, "text1": row["text2"], "text2": row["text1"]} for row in pairs(100)]
    splits = load_data(DataArguments(train_file=rows), 2).splits
    train = {row["texts"] for row in splits["train"]}
    assert len(splits["validation"]) == 18
    assert not any(row["texts"][::-1] in train for row in splits["validation"])
    separate = load_data(DataArguments(train_file=rows, group_reversed_pairs=False), 2)
    assert separate.describe()["validation"]["fingerprint"] == "b0188d29678a9e86212b0395d922a6b7"


def test_a_split_that_parts_no_pair_from_its_reverse_is_what_stored_runs_have():
    rows = [*pairs(100), *pairs(9), {"text1": "a", "text2": "b0", "label": 0}]
    assert (
        load_data(DataArguments(train_file=rows), 2).describe()["validation"]["fingerprint"]
        == "d89fb7867f868112734ac38ed2f3f849"
    )


def from_hub(monkeypatch, **splits):
    dataset = {name: datasets.Dataset.from_dict(labelled(labels, texts=2)) for name, labels in splits.items()}
    monkeypatch.setattr(datasets, "load_dataset", lambda *path: dataset)
    return load_data(DataArguments(dataset_name="some/set", dataset_config_name="part"), 2)


def test_a_hub_dataset_has_hidden_scores_and_matched_splits(monkeypatch, caplog):
    data = from_hub(
        monkeypatch, train=[0.5, 4.0], validation_mismatched=[3.0], validation_matched=[2.0], test_matched=[-1.0, -1.0]
    )
    assert labels_of(data, "validation") == [2.0] and labels_of(data, "test") == [None, None]
    assert "not reading the splits validation_mismatched" in caplog.text


def test_minus_one_is_a_label_where_it_is_used_as_one(monkeypatch):
    assert labels_of(from_hub(monkeypatch, train=[-1.0, 0.5, 1.0], test=[-1.0, 0.5]), "test") == [-1.0, 0.5]
    assert labels_of(load([-1, 1], test_file=labelled([-1, -1])), "test") == ["-1", "-1"]
    assert labels_of(load([0.5, 4], test_file=labelled([-1, -1])), "test") == [None, None]

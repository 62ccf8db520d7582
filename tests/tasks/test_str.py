import csv
import random
import shutil

import datasets
import pytest
from scipy.stats import spearmanr

import pairlab
from data_utils.arguments import DataArguments
from data_utils.semrel import TRACK_LANGUAGES, load_track
from modeling.backbones import load_tokenizer
from pairlab.errors import UsageError
from pairlab.runs.files import read_predictions
from pairlab.tasks.relatedness.tracks import saw_labels
from tests.helpers import DATA, largest_difference, needs_data, read_json, results, run, write_csv

pytestmark = pytest.mark.slow

NO_FILES = dict.fromkeys(("train_file", "validation_file", "test_file"))
WORDS = [
    "the",
    "a",
    "shop",
    "train",
    "food",
    "room",
    "price",
    "staff",
    "hotel",
    "phone",
    "late",
    "open",
    "good",
    "bad",
    "small",
    "clean",
    "water",
    "night",
    "city",
    "day",
]


def overlapping(seed, count):
    """Pairs, with the share of words that they have in common."""
    rng = random.Random(seed)
    for _ in range(count):
        words, shared = rng.sample(WORDS, 12), rng.randint(0, 6)
        yield " ".join(words[:6]), " ".join(words[6 - shared : 12 - shared]), shared / 6


def write_semrel(root, spoiled=lambda language, split: False):
    """The organisers' layout. The scores of `spoiled` files are turned upside down."""
    for track, languages in TRACK_LANGUAGES.items():
        for language in languages:
            folder = root / f"Track {track.upper()}" / language
            folder.mkdir(parents=True)
            for split in ("train", "dev", "test")[track != "a" :]:
                rows = [
                    (
                        f"{language}-{split}-{number}",
                        f"{first}\n{second}",
                        1 - score if spoiled(language, split) else score,
                    )
                    for number, (first, second, score) in enumerate(overlapping(language + split, 12))
                ]
                hidden = split == "test" and language in ("esp", "pan")
                name = f"{language}_{split}{'' if split == 'train' or hidden else '_with_labels'}.csv"
                write_csv(folder / name, [row[: 2 if hidden else 3] for row in [("PairID", "Text", "Score"), *rows]])
    return root


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A user's pairs, scored from 10 to 70."""
    folder = tmp_path_factory.mktemp("own")
    parts = {name: [(a, b, 10 + 60 * score) for a, b, score in overlapping(name, 120)] for name in NO_FILES}
    files = {
        name: write_csv(folder / f"{name}.csv", [("text1", "text2", "score"), *rows]) for name, rows in parts.items()
    }
    return files | {"max_train_samples": None}


@pytest.mark.parametrize("method", ["lexical", "lexical-dice", "bigram", "metric_mlp", "stack"])
def test_a_users_scores_are_predicted_on_their_scale(train, own, tmp_path, method):
    folder = train(method, tmp_path, **own, num_train_epochs=40 if method == "metric_mlp" else 1)
    records, found = read_predictions(folder, "test"), results(folder)
    assert all(10 <= record["prediction"] <= 70 for record in records)
    assert sum(abs(record["prediction"] - record["label"]) for record in records) / len(records) < 8
    expected = spearmanr(*([record[side] for record in records] for side in ("prediction", "label"))).statistic
    assert found["test_spearman_low/all"] < expected == pytest.approx(found["test_spearman"]) and expected > 0.85
    assert found["test_lexical_spearman"] > 0.85


@pytest.mark.parametrize(
    ("track", "languages", "allowed"),
    [
        ("a", ["eng", "esp"], lambda language, split: split == "train" or (split, language) == ("dev", "eng")),
        ("b", ["eng", "esp", "pan"], lambda language, split: False),
        ("c", ["eng", "afr"], lambda language, split: language not in ("eng", "afr") and split != "test"),
    ],
)
def test_no_forbidden_label_changes_the_model(train, tiny, tmp_path, track, languages, allowed):
    flags = NO_FILES | {"track": track, "language": languages, "num_train_epochs": 2}
    flags |= {"model_name_or_path": None} if track == "b" else {}
    clean = train("stack", tmp_path / "clean", **flags, data_dir=write_semrel(tmp_path / "1"))
    spoiled = write_semrel(tmp_path / "2", lambda *file: not allowed(*file))
    assert largest_difference(clean, train("stack", tmp_path / "spoiled", **flags, data_dir=spoiled)) == 0
    assert results(clean)["test_spearman/eng"] == pytest.approx(-results(tmp_path / "spoiled")["test_spearman/eng"])
    if track != "b":
        assert (
            largest_difference(
                clean, train("stack", tmp_path / "all", **flags, data_dir=write_semrel(tmp_path / "3", allowed))
            )
            > 0
        )
    assert "test" in read_json(clean / "run.json")["unlabelled_text_from"]
    assert "eval_spearman/esp" not in results(clean) and ("test_spearman/esp (dev)" in results(clean)) == (track != "c")
    for language in languages:
        with (clean / f"pred_{language}_{track}.csv").open() as file:
            header, *rows = csv.reader(file)
        assert header == ["PairID", "Pred_Score"] and [row[0] for row in rows] == [
            f"{language}-test-{n}" for n in range(12)
        ]


def test_tracks_b_and_c_refuse_encoders_that_saw_labels(train, trained, tiny, tmp_path):
    assert not saw_labels(tiny.bert, False) and not saw_labels(str(trained("tsdae")), False)
    named_encoder = shutil.copytree(trained("tsdae"), tmp_path / "encoder")
    assert not saw_labels(str(named_encoder), False) and not saw_labels(str(named_encoder / "encoder"), False)
    tuned = [trained("simcse"), trained("simcse") / "encoder", trained("bi-tuned"), trained("cross")]
    tuned += [shutil.copytree(trained("simcse") / "encoder", tmp_path / "copy"), "intfloat/e5-small-v2", "a/LaBSE"]
    assert all(saw_labels(str(name), False) for name in tuned)
    with pytest.raises(UsageError, match="Track B allows no model"):
        train(
            "stack-free",
            tmp_path / "out",
            **NO_FILES,
            track="b",
            data_dir=write_semrel(tmp_path),
            model_name_or_path=tuned[0],
        )


def test_a_track_comes_from_the_hub(monkeypatch):
    split = datasets.Dataset.from_dict({"sentence1": ["a", "b"], "sentence2": ["c", "d"], "label": [0.1, 0.9]})
    hub = {("SemRel/SemRel2024", name): dict.fromkeys(("train", "dev", "test"), split) for name in ("amh", "hau")}
    monkeypatch.setattr(datasets, "load_dataset", lambda *path: hub[path])
    rows = load_track(DataArguments(), "a", ["amh", "hau"]).splits["validation"]
    assert [(row["id"], row["label"]) for row in rows[1:3]] == [("amh-validation-1", 0.9), ("hau-validation-0", 0.1)]


@needs_data
def test_every_file_of_the_shared_task_is_read():
    for track, sizes in (
        ("a", {"train": 15123, "validation": 1250, "dev": 140, "test": 5800}),
        ("b", {"dev": 1662, "test": 8137}),
    ):
        splits = load_track(DataArguments(data_dir=str(DATA)), track, TRACK_LANGUAGES[track]).splits
        assert {split: len({row["id"] for row in rows}) for split, rows in splits.items()} == sizes
        assert all(all(row["texts"]) for rows in splits.values() for row in rows)


def test_the_stack_learns_which_words_matter(train, tmp_path):
    rows = [("text1", "text2", "score"), *((a, b, int("hotel" in a + b)) for a, b, _ in overlapping(0, 400))]
    flags = NO_FILES | {"train_file": write_csv(tmp_path / "a.csv", rows), "max_train_samples": None}
    folder = train("stack", tmp_path / "out", **flags, cross_encoder=False, model_name_or_path=None)
    assert results(folder)["eval_pearson"] > 0.9 > 0.5 > results(folder)["eval_lexical_spearman"]


def test_folds_predict_each_pair_without_its_score(train, own, tmp_path):
    rng = random.Random(0)
    noise = write_csv(
        tmp_path / "noise.csv",
        [("text1", "text2", "score"), *((a, b, rng.random()) for a, b, _ in overlapping(0, 120))],
    )
    flags = {"folds": 3, "group_folds": True, "cross_encoder": False, "model_name_or_path": None}
    learnt = train("stack", tmp_path / "learnt", **own, **flags)
    assert [record["id"] for record in read_predictions(learnt, "folds")] == list(map(str, range(120)))
    assert results(learnt)["cv_spearman"] > 0.85 and not (learnt / "folds").exists()
    assert results(train("stack", tmp_path / "noise", **own | {"train_file": noise}, **flags))["cv_spearman"] < 0.2


@pytest.mark.parametrize("method", ["lexical", "stack", "bi-tuned"])
def test_a_saved_scorer_scores_another_file(trained, methods, tmp_path, method):
    folder = run("str", tmp_path, model_name_or_path=trained(method), test_file=methods[method][1]["test_file"])
    ours, theirs = (
        [record["prediction"] for record in read_predictions(one, "test")] for one in (folder, trained(method))
    )
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_frozen_bi_encoder_gives_the_cosine_of_a_pretraining_run(train, trained, tmp_path):
    from sentence_transformers import SentenceTransformer

    train("bi-frozen", tmp_path, model_name_or_path=trained("tsdae"), train_file=None)
    record, peer = read_predictions(tmp_path, "test")[0], SentenceTransformer(str(trained("tsdae") / "encoder"))
    assert record["prediction"] == pytest.approx(peer.similarity(*peer.encode(record["texts"])).item(), abs=1e-5)


def test_an_unknown_language_is_warned_of_and_the_vocabulary_can_be_extended(train, tiny, tmp_path, caplog):
    rows = [("text1", "text2", "score"), *(("ሰላም ለዓለም", f"ሰላም ነህ {number}", number) for number in range(30))]
    flags = NO_FILES | {
        "train_file": write_csv(tmp_path / "a.csv", rows),
        "language": "amh",
        "model_name_or_path": tiny.bert,
    }
    train("regressor", tmp_path / "extended", **flags, extend_vocabulary=True)
    assert "cannot tokenize" not in caplog.text
    tokenizer = pairlab.load(tmp_path / "extended").processor.tokenizer
    assert tokenizer.tokenize("ሰላም ዓለ") == ["ሰላም", "ዓ", "ለ"] and len(tokenizer) < len(load_tokenizer(tiny.bert)) + 25
    train("regressor", tmp_path / "plain", **flags)
    assert "cannot tokenize amh" in caplog.text


def test_constant_scores_are_explained_and_one_pair_is_enough(train, tmp_path, caplog, capsys):
    file = write_csv(tmp_path / "a.csv", [("text1", "text2", "score"), ("the same", "The same!", 1)])
    folder = train("stack-free", tmp_path / "out", test_file=file)
    assert read_predictions(folder, "test")[0]["prediction"] == pytest.approx(1)
    assert "given scores are all equal" in caplog.text and "undefined" in capsys.readouterr().out


def test_a_corpus_is_counted_and_exported(train, tmp_path):
    (tmp_path / "corpus.txt").write_text("Zebras graze. Zebras graze!\nZebras rest, gnus graze.\n")
    flags = {"corpus_files": tmp_path / "corpus.txt", "export_bigrams": True}
    assert "zebras\tgraze\t3\t2\t1\n" in (train("ngd", tmp_path / "out", **flags) / "bigrams.tsv").read_text()
    (tmp_path / "corpus.txt").write_text("Other text.")
    with pytest.raises(UsageError, match="corpus 1 data has changed"):
        train("ngd", tmp_path / "out", **flags)

from huggingface_hub import ModelCard

from pairlab.runs.card import model_card
from pairlab.runs.files import write_json
from tests.helpers import read_json, results


def test_the_card_has_the_run_s_metrics_and_no_local_base_model(trained):
    card = ModelCard.load(trained("crobi") / "README.md")
    scores = {(result.dataset_split, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert scores["test", "f1"] == results(trained("crobi"))["test_f1"]
    assert scores["validation", "accuracy"] == results(trained("crobi"))["eval_accuracy"]
    assert "accuracy" in card.data.metrics and card.data.base_model is None
    assert "text_pair" in card.text and "majority class" in card.text


def test_base_models_are_traced_through_earlier_runs(trained, tmp_path):
    record = read_json(trained("crobi") / "run.json")
    write_json(tmp_path / "run.json", {"arguments": {"model_name_or_path": "someone/first"}})
    record["arguments"] |= {"model_name_or_path": str(tmp_path), "bi_model_name_or_path": "someone/second"}
    card = ModelCard(model_card(record, {"test_spearman": float("nan")}))
    assert card.data.base_model == ["someone/first", "someone/second"] and not card.data.eval_results


def settings(folder):
    rows = [line.split("|")[1:3] for line in (folder / "README.md").read_text("utf-8").splitlines() if line[:1] == "|"]
    return {name.strip(): value.strip() for name, value in rows}


def test_the_card_says_how_long_the_run_really_trained(train, trained, tmp_path):
    cut_short = settings(train("cross", tmp_path / "run", num_train_epochs=10, max_steps=2))
    assert cut_short["steps taken"] == "2"
    assert "num_train_epochs" not in cut_short
    assert settings(trained("cross"))["num_train_epochs"] == "1.0"
    assert not {"learning_rate", "num_train_epochs", "steps taken"} & set(settings(trained("lexical")))

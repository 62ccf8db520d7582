"""The tables of small pair models."""

from recipes.tables.crobi import HEADER, recorded_rows
from recipes.tables.files import Table, figure


def mrpc() -> Table:
    names = {
        "the preset's CROBI": "mrpc-crobi",
        "the preset's CROBI, after PAWS": "mrpc-crobi-after-paws",
        "CROBI on two distilroberta-base": "mrpc-crobi+plain-encoders",
        "CROBI on two distilroberta-base, after MNLI": "mrpc-crobi-after-mnli+plain-encoders",
        "ModernBERT-base as a cross-encoder": "mrpc-modernbert",
        "albert-base-v2 as a cross-encoder": "mrpc-albert",
        "the preset's cross-encoder": "mrpc-cross",
        "the preset's cross-encoder, 6 epochs": "mrpc-cross+6-epochs",
        "the preset's cross-encoder, 6 epochs with SMART": "mrpc-cross-smart+6-epochs",
        "the preset's cross-encoder, 6 epochs with SMART at momentum 0.99": "mrpc-cross-smart+6-epochs-short-average",
        "the preset's cross-encoder, 8 epochs": "mrpc-cross+control",
        "the preset's cross-encoder, taught by the paper-size CROBI": "mrpc-cross+student",
    }
    return [HEADER, *recorded_rows(names)]


def few_pairs() -> Table:
    rows = [
        ("MRPC", "accuracy", "CROBI", "mrpc-crobi+300"),
        ("MRPC", "accuracy", "CROBI, at its lowest dev loss", "mrpc-crobi+300-lowest-loss"),
        ("MRPC", "accuracy", "CROBI with a new head, at its lowest dev loss", "mrpc-crobi+300-random-head-lowest-loss"),
        ("STS-B", "Spearman", "CROBI", "stsb-crobi+300"),
        ("STS-B", "Spearman", "CROBI with a new head", "stsb-crobi+300-random-head"),
        ("MNLI", "accuracy", "CROBI", "mnli-crobi+300"),
        ("MNLI", "accuracy", "CROBI with a new head", "mnli-crobi+300-random-head"),
        ("MNLI", "accuracy", "the preset's cross-encoder, as downloaded", "mnli-cross+untrained"),
    ]
    table = [["data", "metric", "model", "dev", "test"]]
    for data, metric, model, name in rows:
        scores = [figure("crobi", name, f"{split}_{metric.lower()}") for split in ("eval", "test")]
        table.append([data, metric, model, *scores])
    return table

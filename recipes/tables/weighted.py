"""The tables of weighted contrast."""

from recipes.tables.files import Table, figure, runs


def _macro_f1(rows: dict[str, tuple[str, str]], tasks: tuple[str, ...]) -> Table:
    columns = [(task, split) for task in tasks for split in ("eval", "test")]
    return [
        ["", *(f"{task} {split.replace('eval', 'dev')}" for task, split in columns)],
        *(
            [title, *(figure("weighted", f"{task}-{name}", f"{split}_{rival}macro_f1") for task, split in columns)]
            for title, (name, rival) in rows.items()
        ),
    ]


def all_labels() -> Table:
    rows = {"full method": ("full", ""), **{name.upper(): (name, "") for name in ("crnn", "aeda", "lfcn")}}
    rows |= {"character TF-IDF": ("full", "tfidf_"), "majority class": ("full", "majority_")}
    return _macro_f1(rows, ("takeaway", "food", "film"))


def few_labels() -> Table:
    rows = {"full method": ("500-full", "")}
    for part in ("augmentation", "weighting", "pre-training"):
        rows[f"without {part}"] = (f"500-no-{part.replace('-', '')}", "")
    return _macro_f1(rows | {"character TF-IDF": ("500-full", "tfidf_")}, ("takeaway", "sst2"))


def _gains(size: int, system: str) -> str:
    """Each run's test macro-F1 less that of the control with the same seed and labels."""
    pretrained = runs("weighted", f"paper-cpu/sst2-{size}-{system}")
    controls = runs("weighted", f"paper-cpu/sst2-{size}-no-pretraining")
    gains = [
        run["test_macro_f1"] - control["test_macro_f1"] for run, control in zip(pretrained, controls, strict=False)
    ]
    return ", ".join(f"{100 * gain:+.1f}" for gain in gains)


def few_labels_bert() -> Table:
    systems = {
        "no pre-training": "no-pretraining",
        "full method": "full",
        "without augmentation": "no-augmentation",
        "without weighting": "no-weighting",
        "with the neighbour term": "neighbours",
    }
    table = [["labels", "", "dev", "test", "gain on test, by seed"]]
    for size in (64, 500):
        for title, system in systems.items():
            name = f"paper-cpu/sst2-{size}-{system}"
            scores = [figure("weighted", name, f"{split}_macro_f1") for split in ("eval", "test")]
            table.append([str(size), title, *scores, "" if system == "no-pretraining" else _gains(size, system)])
    return table


def pretraining_preset() -> Table:
    table = [["task", "labels", "dev: control", "pre-trained", "test: control", "pre-trained", "gain on test, by seed"]]
    for task in ("sst2", "takeaway"):
        for size in (64, 500):
            name = f"{task}-{size}-preset"
            metrics = [f"{split}_{rival}macro_f1" for split in ("eval", "test") for rival in ("control_", "")]
            gains = ", ".join(f"{100 * run['test_gain']:+.1f}" for run in runs("weighted", name))
            table.append([task, str(size), *(figure("weighted", name, metric) for metric in metrics), gains])
    return table

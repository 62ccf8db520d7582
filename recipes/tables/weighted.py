"""The tables of weighted contrast."""

from recipes.tables.files import Table, figure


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

"""The known tasks: where each is on the Hub and on disk, and what its labels mean."""

from dataclasses import dataclass, field, replace

from .errors import DataError

SPLITS = ("train", "validation", "test")
GLUE = "nyu-mll/glue"


@dataclass(frozen=True)
class Task:
    """A public dataset that --task_name can name."""

    name: str
    labels: tuple[str, ...] | None  # in the publisher's numbering; None for scores
    sizes: tuple[int, int, int]  # of the official splits; any other size marks a stand-in
    hub: tuple[str, ...] = ()  # repository and configuration
    texts: int = 2  # in each row
    submission: str | None = None  # the file that GLUE's server expects
    submit_names: bool = False  # whether that file has class names, not numbers
    hub_splits: tuple[str, str, str] = SPLITS
    folders: tuple[str, ...] = ()  # folder names besides the task's own
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)  # file names tried before the usual ones
    symmetric: bool = False  # whether a pair has the same label in either order


def _mnli(genres: str, sizes: tuple[int, int, int]) -> Task:
    return Task(
        "mnli",
        ("entailment", "neutral", "contradiction"),
        sizes,
        (GLUE, "mnli"),
        submission="MNLI-m.tsv",
        submit_names=True,
        hub_splits=("train", f"validation_{genres}", f"test_{genres}"),
        folders=("mnli", "multinli_1.0"),
        files={
            "train": ("multinli_1.0_train.jsonl",),
            "validation": (f"dev_{genres}.tsv", f"multinli_1.0_dev_{genres}.jsonl"),
            "test": (f"test_{genres}.tsv",),
        },
    )


_ENTAILMENT = ("entailment", "not_entailment")
_TASKS = (
    Task(
        "mrpc",
        ("not_equivalent", "equivalent"),
        (3668, 408, 1725),
        (GLUE, "mrpc"),
        submission="MRPC.tsv",
        files={"train": ("msr_paraphrase_train.txt",), "test": ("msr_paraphrase_test.txt",)},
        symmetric=True,
    ),
    Task(
        "qqp",
        ("not_duplicate", "duplicate"),
        (363846, 40430, 390965),
        (GLUE, "qqp"),
        submission="QQP.tsv",
        files={"train": ("quora_duplicate_questions.tsv",)},
        symmetric=True,
    ),
    Task(
        "paws",
        ("not_paraphrase", "paraphrase"),
        (49401, 8000, 8000),
        ("google-research-datasets/paws", "labeled_final"),
        folders=("final",),
        symmetric=True,
    ),
    _mnli("matched", (392702, 9815, 9796)),
    replace(_mnli("mismatched", (392702, 9832, 9847)), name="mnli_mismatched", submission="MNLI-mm.tsv"),
    Task("rte", _ENTAILMENT, (2490, 277, 3000), (GLUE, "rte"), submission="RTE.tsv", submit_names=True),
    Task("qnli", _ENTAILMENT, (104743, 5463, 5463), (GLUE, "qnli"), submission="QNLI.tsv", submit_names=True),
    Task("wnli", _ENTAILMENT[::-1], (635, 71, 146), (GLUE, "wnli"), submission="WNLI.tsv"),
    Task(
        "stsb",
        None,
        (5749, 1500, 1379),
        (GLUE, "stsb"),
        submission="STS-B.tsv",
        folders=("sts-b", "stsbenchmark"),
        files={"train": ("sts-train.csv",), "validation": ("sts-dev.csv",), "test": ("sts-test.tsv", "sts-test.csv")},
        symmetric=True,
    ),
    Task("sst2", ("negative", "positive"), (6920, 872, 1821), ("SetFit/sst2",), texts=1),
    # The weighted-contrast paper's own sets are private, so any copy of these is a stand-in.
    Task("takeaway", ("negative", "positive"), (512258, 0, 102893), texts=1),
    Task("food", ("negative", "positive"), (136146, 0, 27153), texts=1),
    Task("film", ("very_bad", "poor", "good", "very_good"), (718160, 0, 143238), texts=1),
)
TASKS = {task.name: task for task in _TASKS}


def find_task(name: str, texts: int | None) -> Task:
    """Find the task called `name` among those with `texts` texts in a row. With None, among all."""
    fitting = {key: task for key, task in TASKS.items() if texts in (None, task.texts)}
    if name.lower() not in fitting:
        raise DataError(f"Unknown task {name!r}. Choose from {', '.join(fitting)}, or give your own --train_file.")
    return fitting[name.lower()]

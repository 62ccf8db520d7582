"""The tables of relatedness."""

from statistics import fmean

from pairlab.evaluation.published import SEMEVAL
from recipes.tables.files import Table, figure, runs, stored

TUNED_STACK = "paper-cpu/a-stack"
TRACK_C_RUNS = ("paper-cpu/c-stack-afr-amh-arb-ary-esp-hin-ind-kin-pan", "paper-cpu/c-stack-arq-eng-hau")
MEMBERS = {
    "label_free": "label-free score",
    "features": "regression on features",
    "terms": "and on terms",
    "second_encoder": "second encoder",
}


def _spearman(rows: dict[str, tuple[str, str]], languages: str) -> Table:
    """Each row has a run's name, and a rival such as `lexical_` or the whole name of a metric."""
    names = languages.split()
    table = [["", *names, "mean"]]
    for title, (name, rival) in rows.items():
        metric = f"test_{rival}" if "spearman" in rival else f"test_{rival}spearman"
        keys = [f"{metric}/{language.replace('esp', 'esp (dev)')}" for language in names]
        if runs("str", name):
            table.append([title, *(figure("str", name, key, 1, 3) for key in [*keys, metric])])
    return table


def _published(title: str, figures: str) -> list[str]:
    return [title, *(cell.strip("-") for cell in figures.split())]


def track_a() -> Table:
    rows = {
        "tuned stack": (TUNED_STACK, ""),
        "tuned, on pairs that share no sentence with train": (TUNED_STACK, "unseen_"),
        "its cross-encoder": (TUNED_STACK, "member_spearman_cross_encoder"),
        "its bi-encoder": ("paper-cpu/a-bi", ""),
        "frozen stack": ("a-stack", ""),
        "frozen, on pairs that share no sentence with train": ("a-stack", "unseen_"),
        "its label-free score": ("a-stack", "member_spearman_label_free"),
        "frozen LaBSE's cosine": ("a-stack", "member_spearman_frozen_encoder"),
        "character TF-IDF": ("a-stack", "lexical_"),
    }
    return [
        *_spearman(rows, "amh arq ary eng esp hau kin mar tel"),
        _published("IITK, published", "0.55 0.34 0.36 0.81 0.59 0.22 0.14 0.67 0.28 0.440"),
        _published("the task's baseline, published", "0.85 0.60 0.77 0.83 0.70 0.69 0.72 0.88 0.82 0.762"),
    ]


def _members(stack: str, members: dict[str, str]) -> Table:
    table = [["", "dev alone", "adds on dev", "test alone", "encoder's seconds"]]
    for member, title in members.items():
        keys = (f"eval_member_spearman_{member}", f"member_gain/{member}", f"test_member_spearman_{member}")
        seconds = figure("str", stack, f"member_seconds/{member}", 1, 0)
        table.append([title, *(figure("str", stack, key, 1, 3) for key in keys), seconds])
    whole = [figure("str", stack, f"{split}_spearman", 1, 3) for split in ("eval", "test")]
    return [*table, ["the blend", whole[0], "", whole[1], ""]]


def track_a_members() -> Table:
    return _members(TUNED_STACK, MEMBERS | {"second_encoder": "bi-encoder", "cross_encoder": "cross-encoder"})


def track_a_frozen_members() -> Table:
    return _members("a-stack", MEMBERS)


def few_scores() -> Table:
    metrics = {"stack": "cv_spearman", "character TF-IDF": "cv_lexical_spearman"}
    metrics |= {title: f"cv_member_spearman_{member}" for member, title in MEMBERS.items()}
    table = [["language", "pairs", *metrics]]
    for language in ("arq", "hau", "mar"):
        for size in (100, 300, 1000):
            figures = [figure("str", f"few-{language}-{size}", key, 1, 3) for key in metrics.values()]
            table.append([language, f"{size:,}", *figures])
    return table


def few_scores_test() -> Table:
    metrics = {"stack": "test_spearman", "character TF-IDF": "test_lexical_spearman"}
    metrics |= {title: f"test_member_spearman_{member}" for member, title in MEMBERS.items()}
    table = [["language", *metrics]]
    for language in ("arq", "hau", "mar"):
        table.append([language, *(figure("str", f"few-{language}-100", key, 1, 3) for key in metrics.values())])
    return table


def _track_c_row(title: str, metric: str, languages: str) -> list[str]:
    """Take each language from the run that has it as a target."""
    results = {key: value for name in TRACK_C_RUNS for key, value in stored("str", name)["results"].items()}
    values = [results[f"{metric}/{language.replace('esp', 'esp (dev)')}"] for language in languages.split()]
    return [title, *(f"{value:.3f}" for value in [*values, fmean(values)])]


def tracks_b_c() -> Table:
    languages = "afr amh arb arq ary eng esp hau hin kin"
    rows = {
        "Track C, CPU preset": ("c-stack-all", ""),
        "Track B": ("b-stack", ""),
        "its similarities with equal weights": ("b-stack", "member_spearman_equal_weights"),
        "character TF-IDF": ("b-stack", "lexical_"),
    }
    header, *body = _spearman(rows, languages)
    return [
        header,
        _track_c_row("Track C, full depth", "test_spearman", languages),
        _track_c_row("its cross-encoder", "test_member_spearman_cross_encoder", languages),
        *body,
        _published("IITK, Track B, published", "- 0.07 - 0.49 0.36 0.81 0.59 0.38 - - -"),
    ]


def str_methods() -> Table:
    counting_runs = ("jaccard", "jaccard-no-stop-words", "dice", "dice-no-stop-words", "tfidf", "ngd", "bigram")
    rows = {name: (name, "") for name in counting_runs}
    rows["42-feature network"] = ("paper-cpu/metric-mlp", "")
    rows["mBERT regressor"] = ("paper-cpu/regressor-own-vocabulary", "")
    rows["with added vocabulary"] = ("paper-cpu/regressor", "")
    return [row[:-1] for row in _spearman(rows, "amh eng hau")]


def _paper_table(objective: str, track: str, controls: dict[str, str]) -> Table:
    """Lay out the runs of an objective as the paper does. A language that has not been run stays empty."""
    languages = list(SEMEVAL[track]["IITK"])
    table = [["", *languages]]
    for title, run in {**controls, "ours": objective}.items():
        table.append([title, *(figure("str", f"paper-cpu/{code}-{run}", "test_spearman", 1, 3) for code in languages)])
    epochs = []
    for code in languages:
        name = f"paper-cpu/{code}-{objective}-encoder"
        epochs.append(f"{stored('str', name)['settings']['num_train_epochs']:g}" if runs("str", name) else "")
    table.append(["our epochs", *epochs])
    for title, scores in SEMEVAL[track].items():
        table.append([f"published: {title}", *(f"{scores[code]:.2f}" for code in languages)])
    return table


def iitk_simcse() -> Table:
    return _paper_table("simcse", "semrel-a", {})


def iitk_tsdae() -> Table:
    return _paper_table("tsdae", "semrel-b", {"BERT's first token, before TSDAE": "before-tsdae"})


def stsb() -> Table:
    rows = {
        "stack": "spearman",
        "its label-free score": "member_spearman_label_free",
        "its first encoder's cosine": "member_spearman_frozen_encoder",
        "its second encoder's cosine": "member_spearman_second_encoder",
        "character TF-IDF": "lexical_spearman",
    }
    table = [["", "dev", "test"]]
    for title, metric in rows.items():
        table.append([title, *(figure("str", "stsb-stack", f"{split}_{metric}", 1, 3) for split in ("eval", "test"))])
    return table


def counting() -> Table:
    run = stored("str", "counting")
    sentences, pairs, memory = (
        run["results"][key] for key in ("counted_sentences", "counted_pairs", "train_peak_memory_gb")
    )
    return [
        ["text, MB", "sentences", "word pairs", "peak memory, GB"],
        [f"{run['corpus_bytes'] / 1e6:.0f}", f"{sentences:,}", f"{pairs:,}", f"{memory:.1f}"],
    ]

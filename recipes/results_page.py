"""Fill the tables of docs/results.md from recipes/*/results/. Each table stands below a line `<!-- NAME -->`."""

import json
import re
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

RECIPES = Path(__file__).parent
PAGE = RECIPES.parent / "docs" / "results.md"
Table = list[list[str]]


def runs(group: str, name: str) -> list[dict[str, Any]]:
    """The result file `name`, or those of its seeds."""
    folder = RECIPES / group / "results"
    paths = sorted([*folder.glob(f"{name}.json"), *folder.glob(f"{name}-seed*.json")])
    return [json.loads(path.read_text("utf-8"))["results"] for path in paths]


def _mean(values: list[float], digits: int) -> str:
    return f"{fmean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def figure(group: str, name: str, metric: str, scale: int = 100, digits: int = 1) -> str:
    """The mean over seeds, with the standard deviation if there are several."""
    values = [scale * run[metric] for run in runs(group, name) if metric in run]
    if not values:
        return ""
    return _mean(values, digits)


def stored(group: str, name: str) -> Any:
    return json.loads((RECIPES / group / "results" / f"{name}.json").read_text("utf-8"))


def _pairs(title: str, name: str, rival: str = "", group: str = "crobi") -> list[str]:
    metrics = (f"eval_{rival}accuracy", f"test_{rival}accuracy", f"test_{rival}f1")
    return [
        title,
        "" if rival else str(len(runs(group, name))),
        *(figure(group, name, key, digits=2) for key in metrics),
    ]


def _ensemble(title: str, group: str, report: str, name: str) -> list[str]:
    (task,) = stored(group, f"{report}.report")["tasks"]
    ensemble = next(system for system in task["systems"] if system["name"] == name)
    scores = (f"{100 * ensemble['mean'][key]:.2f}" for key in ("validation_accuracy", "accuracy", "f1"))
    return [title, str(ensemble["members"]), *scores]


def mrpc() -> Table:
    return [
        ["", "runs", "dev accuracy", "test accuracy", "test F1"],
        _pairs("CROBI, `--preset cpu`", "mrpc-crobi"),
        _pairs("its cross-encoder alone", "mrpc-cross"),
        _pairs("CROBI on distilroberta-base and MiniLM, 3 epochs at 3e-5", "mrpc-crobi+distilroberta"),
        _pairs("majority class", "mrpc-crobi", "majority_"),
        ["published: CROBI", "5", "", "89.09", "91.88"],
        ["published: its ensemble", "15", "", "91.07", "93.35"],
    ]


def mrpc_minilms() -> Table:
    rows = {"CROBI": "crobi", "its cross-encoder alone": "cross", "its bi-encoder alone": "bi"}
    rows |= {"cross-encoder with SMART": "cross-smart", "CROBI after MNLI †": "crobi-after-mnli"}
    rows |= {"CROBI after PAWS †": "crobi-after-paws"}
    return [
        ["", "runs", "dev accuracy", "test accuracy", "test F1"],
        *(_pairs(title, f"minilms/mrpc-{name}") for title, name in rows.items()),
        _ensemble("ensemble of these CROBI runs", "crobi", "minilms/mrpc-ensemble", "all-crobi"),
    ]


def ablation() -> Table:
    table = [["A", "B", "A − B", "95% interval", "bootstrap p", "McNemar p, seed 1", "Wilcoxon p"]]
    for test in stored("crobi", "minilms/ablation.report")["tasks"][0]["comparisons"]:
        low, high, difference = (
            f"{100 * value:+.2f}" for value in (*map(test["bootstrap"].get, ("low", "high")), test["difference"])
        )
        p_values = (f"{test[kind]['p_holm']:.2g}" for kind in ("bootstrap", "mcnemar", "wilcoxon"))
        table.append([test["first"], test["second"], difference, f"{low} to {high}", *p_values])
    return table


def paws_qqp() -> Table:
    table = [["", "runs", "dev accuracy", "test accuracy", "test F1"]]
    for task in ("PAWS", "QQP"):
        name = f"minilms/{task.lower()}-crobi"
        table += [_pairs(f"{task} †: CROBI", name), _pairs(f"{task} †: majority class", name, "majority_")]
    return table


def paper_size() -> Table:
    return [["peak memory, GB"], [figure("crobi", "paper-size", "train_peak_memory_gb", scale=1)]]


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
    rivals = {
        "stack": "",
        "on pairs that share no sentence with train": "unseen_",
        "its label-free score": "member_spearman_label_free",
        "LaBSE's cosine": "member_spearman_frozen_encoder",
        "character TF-IDF": "lexical_",
    }
    return [
        *_spearman(
            {title: ("a-stack", rival) for title, rival in rivals.items()}, "amh arq ary eng esp hau kin mar tel"
        ),
        _published("IITK, published", "0.55 0.34 0.36 0.81 0.59 0.22 0.14 0.67 0.28 0.440"),
        _published("the task's baseline, published", "0.85 0.60 0.77 0.83 0.70 0.69 0.72 0.88 0.82 0.762"),
    ]


MEMBERS = {
    "label_free": "label-free score",
    "features": "regression on features",
    "terms": "and on terms",
    "second_encoder": "second encoder",
}


def track_a_members() -> Table:
    table = [["", "dev alone", "adds on dev", "test alone", "encoder's seconds"]]
    for member, title in MEMBERS.items():
        keys = (f"eval_member_spearman_{member}", f"member_gain/{member}", f"test_member_spearman_{member}")
        seconds = figure("str", "a-stack", f"member_seconds/{member}", 1, 0)
        table.append([title, *(figure("str", "a-stack", key, 1, 3) for key in keys), seconds])
    whole = [figure("str", "a-stack", f"{split}_spearman", 1, 3) for split in ("eval", "test")]
    return [*table, ["the blend", whole[0], "", whole[1], ""]]


def few_scores() -> Table:
    metrics = {"stack": "cv_spearman", "character TF-IDF": "cv_lexical_spearman"}
    metrics |= {title: f"cv_member_spearman_{member}" for member, title in MEMBERS.items()}
    table = [["language", "pairs", *metrics]]
    for language in ("arq", "hau", "mar"):
        for size in (100, 300, 1000):
            figures = [figure("str", f"few-{language}-{size}", key, 1, 3) for key in metrics.values()]
            table.append([language, f"{size:,}", *figures])
    return table


def tracks_b_c() -> Table:
    rows = {
        "stack, Track B": ("b-stack", ""),
        "the same similarities with equal weights": ("b-stack", "member_spearman_equal_weights"),
        "stack, Track C": ("c-stack-all", ""),
        "character TF-IDF": ("b-stack", "lexical_"),
    }
    return [
        *_spearman(rows, "afr amh arb arq ary eng esp hau hin kin"),
        _published("IITK, Track B, published", "- 0.07 - 0.49 0.36 0.81 0.59 0.38 - - -"),
    ]


def str_methods() -> Table:
    names = ("jaccard", "jaccard-no-stop-words", "dice", "dice-no-stop-words", "tfidf", "ngd", "bigram")
    table = [
        row[:-1] for row in _spearman({name: (name, "") for name in (*names, "metric-mlp", "regressor")}, "amh eng hau")
    ]
    table.append(["regressor on ms-marco-MiniLM-L6-v2", "", figure("str", "eng-regressor", "test_spearman", 1, 3), ""])
    for title, published in (("SimCSE", "0.55 0.81 0.22"), ("TSDAE", "0.07 0.81 0.38")):
        ours = (figure("str", f"{language}-{title.lower()}", "test_spearman", 1, 3) for language in table[0][1:])
        table += [[title, *ours], _published(f"{title}, published", published)]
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


def kills() -> Table:
    trials = stored("faults", "kills")
    groups = {
        place: [one for one in trials if one["killed"] == place] for place in sorted({one["killed"] for one in trials})
    }
    return [
        ["killed", "runs", "of them with two processes", "identical"],
        *(
            [
                place,
                *map(str, (len(own), sum("two" in one["case"] for one in own), sum(one["identical"] for one in own))),
            ]
            for place, own in groups.items()
        ),
    ]


def stsb() -> Table:
    rows = {
        "stack": "spearman",
        "its label-free score": "member_spearman_label_free",
        "its first encoder's cosine": "member_spearman_frozen_encoder",
        "character TF-IDF": "lexical_spearman",
    }
    table = [["", "dev", "test"]]
    for title, metric in rows.items():
        table.append([title, *(figure("str", "stsb-stack", f"{split}_{metric}", 1, 3) for split in ("eval", "test"))])
    return table


def loading() -> Table:
    found = (stored("faults", f"loading-{size}") for size in (400_000, 4_000_000))
    return [
        ["pairs", "file, MB", "seconds", "peak memory, GB"],
        *([f"{one['pairs']:,}", str(one["megabytes"]), *_cost(one)] for one in found),
    ]


def _cost(figures: dict[str, float]) -> list[str]:
    return [f"{figures['seconds']:.0f}", f"{figures['peak_memory_gb']:.2f}"]


def predict_memory() -> Table:
    found = (stored("serve", f"predict-memory-{size}") for size in (10_000, 1_000_000))
    return [["rows", "seconds", "peak memory, GB"], *([f"{one['rows']:,}", *_cost(one)] for one in found)]


def mining_quality() -> Table:
    found, keys = stored("serve", "mining-quality"), ("retrieval_recall", "precision", "recall", "f1")
    rows = {"with CROBI": "reranked", "cosine alone, threshold from dev": "cosine"}
    rows |= {"any of 10 neighbours": "neighbours", "the same, by CROBI's own bi-encoder": "own_neighbours"}
    return [
        ["", "retrieval recall", "precision", "recall", "F1"],
        *(
            [title, *(f"{found[name][key]:.3f}" if key in found[name] else "" for key in keys)]
            for title, name in rows.items()
        ),
    ]


def fewshot_accuracy() -> Table:
    cases = [
        (f"{task}-{size}", task, size, "macro_f1") for task in ("takeaway", "sst2") for size in ("16", "64", "500")
    ]
    cases += [(f"banking77-{size}", "Banking77", f"{size} a class", "accuracy") for size in (5, 10)]
    cases += [("eprstmt", "eprstmt", "32", "accuracy"), ("tnews", "tnews", "240", "accuracy")]
    cases += [("goemotions", "GoEmotions", "2,000", metric) for metric in ("micro_f1", "macro_f1")]
    table = [["data", "labels", "metric", "fewshot", "logistic regression"]]
    for name, title, labels, metric in cases:
        draws = stored("fewshot", f"accuracy-{name}")["draws"]
        scores = [_mean([100 * draw[system][metric] for draw in draws], 1) for system in ("fewshot", "baseline")]
        table.append([title, labels, metric.replace("_f1", "-F1"), *scores])
    return table


def fewshot_review() -> Table:
    table = [["data", "suspects: precision", "recall", "labels", "accuracy by rank", "at random", "interval holds"]]
    for path in sorted((RECIPES / "fewshot" / "results").glob("review-*.json")):
        found = stored("fewshot", path.stem)
        suspects = [f"{fmean(draw[key] for draw in found['suspects']):.2f}" for key in ("precision", "recall")]
        orders = [found["by_rank"], found["at_random"]]
        last = [_mean([100 * draw[-1] for draw in order["accuracy"]], 1) for order in orders]
        covered = "; ".join(f"{sum(order['covered'])} of {len(order['covered'])}" for order in orders)
        labels = found["labels_a_round"] * len(found["by_rank"]["accuracy"][0])
        table.append([path.stem.removeprefix("review-"), *suspects, str(labels), *last, covered])
    return table


def duplicates() -> Table:
    table = [["data", "rows", "precision", "recall", "F1", "F1 of cosine 0.85", "F1 of SemHash", "in the top five"]]
    for name, title in {"comqa": "ComQA", "abt_buy": "Abt-Buy", "bq": "BQ", "hadoop": "Hadoop"}.items():
        found = stored("duplicates", f"quality-{name}")
        own = [f"{found['default'][key]:.3f}" for key in ("precision", "recall", "f1", "top_five")]
        others = [f"{found[system]['f1']:.3f}" for system in ("cosine", "semhash")]
        if name == "hadoop":  # its links are too incomplete to tell precision
            own[0] = own[2] = others[0] = others[1] = ""
        table.append([title, f"{found['rows']:,}", *own[:3], *others, own[3]])
        if "verdicts" in found:
            refitted = [f"{found['verdicts'][key]:.3f}" for key in ("precision", "recall", "f1")]
            table.append([f"{title}, after 100 verdicts", "", *refitted, "", "", ""])
    return table


def _parity(title: str, found: dict[str, float]) -> list[str]:
    shares = (f"{100 * found[key]:.2f}" for key in ("agreement", "pytorch_accuracy", "onnx_accuracy"))
    return [title, f"{found['largest_difference']:.1g}", *shares]


PARITY = ["", "largest difference", "same answer, %", "accuracy in PyTorch", "in ONNX"]


def onnx() -> Table:
    found = stored("serve", "onnx").items()
    return [[*PARITY, "MB"], *([*_parity(kind, one), f"{one['megabytes']:.0f}"] for kind, one in found)]


ENCODERS = ("all-MiniLM-L6-v2", "distilroberta-base")
PRESET_ENCODERS = ("nli-deberta-v3-small", "mmarco-mMiniLMv2-L12-H384-v1", "bert-base-chinese")
RACE = ["", "", "rows/s", "ratio", "peak memory, GB", "share"]


def _race(name: str, title: str) -> Table:
    table: Table = []
    for contender, one in stored("speed", name)["contenders"].items():
        row = ["" if table else title, contender, f"{one['rows_per_second']:.1f}", f"{one['ratio']:.2f}"]
        row += [f"{one['peak_memory_gb']:.1f}", f"{one['matmul_share']:.0%}" if "matmul_share" in one else ""]
        if "error" in one:
            row.append(f"{one['error']:.1%}")
        table.append(row)
    return table


def training_speed() -> Table:
    races = [("cross", name) for name in PRESET_ENCODERS]
    races += [(kind, name) for kind in ("cross", "crobi") for name in ENCODERS]
    races += [("crobi", "distilroberta-base+MiniLM"), *(("weighted", name) for name in ENCODERS)]
    return [RACE, *(row for kind, name in races for row in _race(f"{kind}-{name}", f"{kind}, {name}"))]


def prediction_speed() -> Table:
    return [[*RACE[1:], "error"], *(row[1:] for row in _race("predict-mrpc-cross-seed1", ""))]


def embedding_speed() -> Table:
    names = ("all-MiniLM-L6-v2", "paraphrase-mpnet-base-v2")
    return [[*RACE, "error"], *(row for name in names for row in _race(f"embed-{name}", name))]


def int8() -> Table:
    pairs = stored("speed", "int8_accuracy-mrpc-cross-seed1")
    table = [["", "float32", "int8", "half"]]
    table.append(["MRPC, test accuracy", *(f"{100 * pairs[f'{kind}_accuracy']:.2f}" for kind in table[0][1:])])
    for name, title in {"comqa": "ComQA", "abt_buy": "Abt-Buy"}.items():
        found = [stored("duplicates", f"quality-{name}{suffix}") for suffix in ("", "-int8")]
        table.append([f"mining {title}, F1", *(f"{one['default']['f1']:.3f}" for one in found), ""])
    for size in (16, 64, 500):
        found = [stored("fewshot", f"accuracy-sst2-{size}{suffix}")["draws"] for suffix in ("", "-int8")]
        scores = [f"{fmean(100 * draw['fewshot']['accuracy'] for draw in draws):.2f}" for draws in found]
        table.append([f"sst2 from {size} labels, accuracy", *scores, ""])
    return table


def startup() -> Table:
    table = [["", "run folder, seconds", "ONNX", "ONNX, int8"]]
    for name, title in {"cross+one-step": "ms-marco-MiniLM-L6-v2", "cross": "nli-deberta-v3-small"}.items():
        seconds = stored("speed", f"startup-mrpc-{name}-seed1")["seconds"]
        first, *others = seconds.values()
        table.append([title, f"{first:.1f}", *(f"{one:.1f} ({first / one:.1f}x)" for one in others)])
    return table


def distillation() -> Table:
    return [
        ["", "runs", "dev accuracy", "test accuracy", "test F1"],
        _pairs("CROBI", "mrpc-crobi+distilroberta"),
        _pairs("student, on labels alone", "mrpc-cross+labels", group="speed"),
        _ensemble("ensemble of these", "speed", "distillation", "teachers"),
        _pairs("student, taught by that ensemble", "mrpc-cross+ensemble", group="speed"),
        _pairs("student, taught by CROBI alone", "mrpc-cross+taught", group="speed"),
    ]


def student_speed() -> Table:
    return [row[1:] for row in (RACE, *_race("student-mrpc-cross+one-step-seed1", ""))]


def filled(page: str) -> str:
    tables = [mrpc, ablation, paws_qqp, paper_size, all_labels, few_labels, track_a, tracks_b_c, str_methods, stsb]
    tables += [counting, kills, loading, predict_memory, mining_quality, onnx]
    tables += [mrpc_minilms, fewshot_accuracy, fewshot_review, duplicates, track_a_members, few_scores]
    tables += [training_speed, prediction_speed, embedding_speed, int8, startup, distillation, student_speed]

    def table(marker: re.Match[str]) -> str:
        header, *rows = next(make for make in tables if make.__name__ == marker[1])()
        lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
        return f"<!-- {marker[1]} -->\n" + "".join(lines)

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")

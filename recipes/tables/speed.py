"""The tables of the speed benchmark."""

from statistics import fmean

from recipes.tables.crobi import PAIRS_HEADER, ensemble_row, pairs_row
from recipes.tables.files import Table, stored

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
        PAIRS_HEADER,
        pairs_row("CROBI", "mrpc-crobi+distilroberta"),
        pairs_row("student, on labels alone", "mrpc-cross+labels", group="speed"),
        ensemble_row("ensemble of these", "speed", "distillation", "teachers"),
        pairs_row("student, taught by that ensemble", "mrpc-cross+ensemble", group="speed"),
        pairs_row("student, taught by CROBI alone", "mrpc-cross+taught", group="speed"),
    ]


def student_speed() -> Table:
    return [row[1:] for row in (RACE, *_race("student-mrpc-cross+one-step-seed1", ""))]

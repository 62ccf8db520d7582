"""The tables of the speed benchmark and of ONNX."""

from statistics import fmean

from recipes.tables.files import Table, stored
from recipes.tables.index_speed import index_speed  # noqa: F401 (fills a marker of this page)
from recipes.tables.labelling import over_draws
from recipes.tables.mining import mining_scale, mining_speed  # noqa: F401 (fill markers of this page)

ENCODERS = ("all-MiniLM-L6-v2", "distilroberta-base")
PRESET_ENCODERS = ("nli-deberta-v3-small", "mmarco-mMiniLMv2-L12-H384-v1", "bert-base-chinese")
EXPORTED = ("ms-marco-MiniLM-L6-v2", "nli-deberta-v3-small")
MINED = {"abt_buy": "Abt-Buy", "amazon_google": "Amazon-Google", "comqa": "ComQA"}
TITLES = {"pairlab, ONNX": "pairlab's ONNX export", "pairlab, int8": "pairlab's ONNX export in int8"}
RACE = ["contender", "rows/s", "ratio", "peak memory, GB", "share", "error"]


def _training_row(kind: str, encoder: str) -> list[str]:
    contenders = stored("speed", f"{kind}-{encoder}")["contenders"]
    name = next(iter(contenders))
    rival, ours = contenders[name], contenders[f"pairlab {kind}"]
    grouped = contenders.get(f"{name}, grouped")
    return [
        f"`{kind}` on {encoder}",
        name,
        f"{ours['rows_per_second']:.1f} / {rival['rows_per_second']:.1f}",
        f"{ours['ratio']:.2f}",
        f"{ours['ratio'] / grouped['ratio']:.2f}" if grouped else "",
        f"{ours['peak_memory_gb']:.1f} / {rival['peak_memory_gb']:.1f}",
        f"{ours['matmul_share']:.0%} / {rival['matmul_share']:.0%}",
    ]


def training() -> Table:
    races = {
        "cross": PRESET_ENCODERS,
        "crobi": (*ENCODERS, "distilroberta-base+MiniLM"),
        "weighted": ENCODERS,
    }
    table = [["model", "rival", "rows/s", "ratio", "ratio to grouped batches", "peak memory, GB", "share"]]
    for kind, encoders in races.items():
        table += [_training_row(kind, encoder) for encoder in encoders]
    return table


def _race(name: str) -> Table:
    table = []
    for contender, one in stored("speed", name)["contenders"].items():
        speed = [f"{one['rows_per_second']:.1f}", f"{one['ratio']:.2f}", f"{one['peak_memory_gb']:.1f}"]
        table.append([TITLES.get(contender, contender), *speed, f"{one['matmul_share']:.0%}", f"{one['error']:.1%}"])
    return table


def prediction() -> Table:
    return [RACE, *_race("predict-mrpc-cross-seed1")]


def embedding() -> Table:
    table = [["encoder", *RACE]]
    for encoder in ("all-MiniLM-L6-v2", "paraphrase-mpnet-base-v2"):
        table += [[encoder, *row] for row in _race(f"embed-{encoder}")]
    return table


def _change(before: float, after: float) -> str:
    return f"{100 * (after - before):+z.2f}"


def fewer_bits() -> Table:
    pairs = stored("speed", "int8_accuracy-mrpc-cross-seed1")
    table = [["measure", "`--dtype`", "change from float32, in points"]]
    for dtype in ("int8", "half"):
        table.append(["accuracy on MRPC", dtype, _change(pairs["float32_accuracy"], pairs[f"{dtype}_accuracy"])])
    for name, title in MINED.items():
        runs = [stored("duplicates", f"quality-{name}{suffix}")["default"] for suffix in ("", "-auto")]
        changes = (_change(*(run[stage]["f1"] for run in runs)) for stage in ("no_labels", "verdicts"))
        table.append([f"F1 of mining {title}; after 100 verdicts", "auto", "; ".join(changes)])
    scores = [fmean(over_draws(f"accuracy-sst2-16{suffix}", "fewshot", "accuracy")) for suffix in ("", "-auto")]
    table.append(["accuracy on sst2 from 16 labels", "auto", _change(*scores)])
    return table


def onnx() -> Table:
    table = [["export", "largest difference in a probability", "same answer, %", "change in accuracy, points", "MB"]]
    for kind, one in stored("serve", "onnx").items():
        parity = [f"{one['largest_difference']:.1g}", f"{100 * one['agreement']:.2f}"]
        table.append([kind, *parity, _change(one["pytorch_accuracy"], one["onnx_accuracy"]), f"{one['megabytes']:.0f}"])
    return table


def exports() -> Table:
    table = [["cross-encoder", *RACE]]
    for model in EXPORTED:
        table += [[model, *row] for row in _race(f"export-mrpc-cross+{model}-seed1")]
    return table


def startup() -> Table:
    table = [["cross-encoder", "run folder, seconds", "ONNX, seconds", "ONNX in int8, seconds"]]
    for model in EXPORTED:
        seconds = stored("speed", f"startup-mrpc-cross+{model}-seed1")["seconds"]
        table.append([model, *(f"{one:.1f}" for one in seconds.values())])
    return table


def jobs() -> Table:
    interfaces = ("command", "Python", "HTTP", "peer")
    table = [["job", "rows", *interfaces, "the peer's time over Python's"]]
    for job, sizes in stored("speed", "jobs")["jobs"].items():
        for rows, seconds in sizes.items():
            times = [f"{seconds[name]:.1f}" if name in seconds else "" for name in interfaces]
            ratio = f"{seconds['peer'] / seconds['Python']:.2f}" if "peer" in seconds else ""
            table.append([f"`{job}`", f"{int(rows):,}", *times, ratio])
    return table

"""The tables of loading, prediction, export and killed runs."""

from recipes.tables.files import Table, cost, stored

PARITY = ["", "largest difference", "same answer, %", "accuracy in PyTorch", "in ONNX"]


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


def loading() -> Table:
    found = (stored("faults", f"loading-{size}") for size in (400_000, 4_000_000))
    return [
        ["pairs", "file, MB", "seconds", "peak memory, GB"],
        *([f"{one['pairs']:,}", str(one["megabytes"]), *cost(one)] for one in found),
    ]


def predict_memory() -> Table:
    found = (stored("serve", f"predict-memory-{size}") for size in (10_000, 1_000_000))
    return [["rows", "seconds", "peak memory, GB"], *([f"{one['rows']:,}", *cost(one)] for one in found)]


def _parity(title: str, found: dict[str, float]) -> list[str]:
    shares = (f"{100 * found[key]:.2f}" for key in ("agreement", "pytorch_accuracy", "onnx_accuracy"))
    return [title, f"{found['largest_difference']:.1g}", *shares]


def onnx() -> Table:
    found = stored("serve", "onnx").items()
    return [[*PARITY, "MB"], *([*_parity(kind, one), f"{one['megabytes']:.0f}"] for kind, one in found)]


def mining_quality() -> Table:
    found = stored("serve", "mining-quality")
    titles = {"pair_model": "with CROBI", "cosine": "cosine, with its threshold from dev", "default": "the default"}
    table = [["", "precision", "recall", "F1", "in the top ten"]]
    for name, title in titles.items():
        table.append([title, *(f"{found[name][key]:.3f}" for key in ("precision", "recall", "f1", "top_ten"))])
    return table

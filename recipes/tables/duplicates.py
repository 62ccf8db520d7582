"""The tables of duplicate mining."""

from recipes.tables.files import Table, stored

FITTED_ON = {
    "amazon_google": "Amazon-Google, two tables",
    "dblp_acm": "DBLP-ACM, two tables",
    "fodors_zagats": "Fodors-Zagats, two tables",
    "cora": "Cora",
    "abt_buy": "Abt-Buy",
    "comqa": "ComQA",
}
UNSEEN = {"febrl3": "FEBRL 3", "febrl4": "FEBRL 4, two tables", "bq": "BQ, without the NLI check"}
WITH_SPLINK = ("dblp_acm", "fodors_zagats", "cora", "febrl3", "febrl4")


def _f1(scores: dict[str, float]) -> str:
    return f"{scores['f1']:.3f}"


def _splink(name: str) -> str:
    return _f1(stored("duplicates", f"splink-{name}")) if name in WITH_SPLINK else ""


def left_out() -> Table:
    table = [
        [
            "data",
            "rows",
            "trigrams",
            "Splink",
            "ours, set left out",
            "after 100 verdicts",
            "ours as shipped",
            "after 100 verdicts",
        ]
    ]
    for name, title in FITTED_ON.items():
        found = stored("duplicates", f"quality-{name}")
        own = [_f1(found[prior][stage]) for prior in ("left_out", "default") for stage in ("no_labels", "verdicts")]
        table.append([title, f"{found['rows']:,}", _f1(found["trigrams"]), _splink(name), *own])
    return table


def unseen() -> Table:
    table = [["data", "rows", "trigrams", "Splink", "ours", "after 100 verdicts"]]
    for name, title in UNSEEN.items():
        found = stored("duplicates", f"quality-{name}")
        own = [_f1(found["default"][stage]) for stage in ("no_labels", "verdicts")]
        table.append([title, f"{found['rows']:,}", _f1(found["trigrams"]), _splink(name), *own])
    return table


def tickets() -> Table:
    found = stored("duplicates", "quality-hadoop")
    table = [["Hadoop's linked pairs, without labels", "in one group", "in the top five"]]
    for prior, title in {"left_out": "ours, set left out", "default": "ours as shipped"}.items():
        table.append([title, *(f"{found[prior]['no_labels'][key]:.3f}" for key in ("recall", "top_five"))])
    return [*table, ["trigrams", f"{found['trigrams']['recall']:.3f}", ""]]


def groups_read() -> Table:
    right = [group["duplicates"] for group in stored("duplicates", "hadoop-groups-read")["groups"]]
    return [["Hadoop's groups", "true duplicates (model-labelled)"], [str(len(right)), str(sum(right))]]


def pair_model() -> Table:
    found = stored("serve", "mining-quality")
    titles = {
        "pair_model": "CROBI, trained on 3,000 pairs",
        "cosine": "a cosine threshold, fitted on dev",
    }
    table = [["pairs are decided by", "precision", "recall", "F1", "in the top ten"]]
    for name, title in titles.items():
        table.append([title, *(f"{found[name][key]:.3f}" for key in ("precision", "recall", "f1", "top_ten"))])
    return table

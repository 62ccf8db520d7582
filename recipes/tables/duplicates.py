"""The tables of duplicate mining."""

from recipes.tables.files import Table, cost, stored


def without_labels() -> Table:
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


def pair_model() -> Table:
    found = stored("serve", "mining-quality")
    titles = {
        "pair_model": "CROBI, trained on 3,000 pairs",
        "cosine": "a cosine threshold, fitted on dev",
        "default": "the default score, without labels",
    }
    table = [["pairs are decided by", "precision", "recall", "F1", "in the top ten"]]
    for name, title in titles.items():
        table.append([title, *(f"{found[name][key]:.3f}" for key in ("precision", "recall", "f1", "top_ten"))])
    return table


def speed() -> Table:
    found = stored("serve", "mining-speed-100000")
    return [
        ["program", "seconds", "peak memory, GB"],
        ["pairlab mine", *cost(found["pairlab"])],
        ["paraphrase_mining", *cost(found["paraphrase_mining"])],
    ]


def queries() -> Table:
    found = stored("serve", "mining-speed-100000")["queries"]
    table = [["index", "first query, seconds", "median, ms"]]
    for title, name in {"without the NLI model": "plain", "with the NLI model": "with_veto"}.items():
        table.append([title, f"{found[name]['first_seconds']:.0f}", f"{found[name]['median_ms']:.0f}"])
    return table


def scale() -> Table:
    table = [["texts", "seconds", "peak memory, GB", "planted duplicates found"]]
    for size in (100_000, 1_000_000):
        found = stored("serve", f"mining-scale-{size}")
        table.append([f"{size:,}", *cost(found), f"{found['planted_recall']:.3f}"])
    return table

"""The tables of duplicate mining."""

from recipes.tables.files import Table, cost, stored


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


def mining_speed() -> Table:
    found = stored("serve", "mining-speed-100000")
    return [
        ["", "seconds", "peak memory, GB"],
        ["pairlab mine", *cost(found["pairlab"])],
        ["paraphrase_mining", *cost(found["paraphrase_mining"])],
    ]


def index_queries() -> Table:
    queries = stored("serve", "mining-speed-100000")["queries"]
    table = [["", "first query, seconds", "median, ms"]]
    for title, name in {"without the NLI model": "plain", "with it": "with_veto"}.items():
        table.append([title, f"{queries[name]['first_seconds']:.0f}", f"{queries[name]['median_ms']:.0f}"])
    return table


def mining_scale() -> Table:
    table = [["texts", "seconds", "peak memory, GB", "planted duplicates found"]]
    for size in (100_000, 1_000_000):
        found = stored("serve", f"mining-scale-{size}")
        table.append([f"{size:,}", *cost(found), f"{found['planted_recall']:.3f}"])
    return table

"""The tables of large files and of killed runs."""

from recipes.tables.files import Table, cost, stored


def large_files() -> Table:
    table = [["job", "input", "seconds", "peak memory, GB"]]
    for size in (400_000, 4_000_000):
        found = stored("faults", f"loading-{size}")
        table.append(["loading and checking", f"{found['pairs']:,} pairs, {found['megabytes']} MB", *cost(found)])
    for size in (10_000, 1_000_000):
        found = stored("serve", f"predict-memory-{size}")
        table.append(["predicting with `lexical`", f"{found['rows']:,} pairs", *cost(found)])
    run = stored("str", "counting")
    counts = run["results"]
    corpus = f"{counts['counted_sentences']:,} sentences, {run['corpus_bytes'] / 1e6:.0f} MB"
    job = f"counting {counts['counted_pairs']:,} word pairs for `bigram`"
    return [*table, [job, corpus, "", f"{counts['train_peak_memory_gb']:.2f}"]]


def kills() -> Table:
    trials = stored("faults", "kills")
    table = [["killed", "runs", "runs with two processes", "identical runs"]]
    for place in sorted({trial["killed"] for trial in trials}):
        own = [trial for trial in trials if trial["killed"] == place]
        with_two = sum("two" in trial["case"] for trial in own)
        identical = sum(trial["identical"] for trial in own)
        table.append([place, str(len(own)), str(with_two), str(identical)])
    return table

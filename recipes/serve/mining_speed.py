"""Time run_mine.py, paraphrase_mining, and queries to an index. Usage: RETRIEVER MAX_VETOED DATA_DIR TEXTS JSON"""

import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import pairlab
from pairlab.runs.files import write_json
from recipes.processes import ROOT, timed
from recipes.serve.texts import task_texts, write_texts

QUERIES = 60
PEER = """import json, sys
from sentence_transformers import SentenceTransformer, util
util.paraphrase_mining(SentenceTransformer(sys.argv[1]), [json.loads(line)["text"] for line in open(sys.argv[2])])"""


def time_queries(folder: Path, texts: Sequence[str], max_vetoed: int) -> dict[str, float]:
    """Time single queries, each an indexed text without its first word, so that most have a duplicate to check."""
    index = pairlab.Index.open(folder, max_vetoed=max_vetoed)
    seconds = []
    for text in texts[:QUERIES]:
        start = time.perf_counter()
        index.query([text.partition(" ")[2] or text])
        seconds.append(time.perf_counter() - start)
    return {"first_seconds": round(seconds[0], 1), "median_ms": round(1000 * median(seconds), 1)}


def main(argv: Sequence[str]) -> None:
    retriever, max_vetoed, data_dir, size, target = argv
    distinct = task_texts(data_dir)
    if int(size) > len(distinct):
        raise SystemExit(f"The tasks have only {len(distinct):,} distinct texts. Lower SIZES.")
    texts = random.Random(0).sample(distinct, int(size))
    with tempfile.TemporaryDirectory() as folder:
        file, index = Path(folder, "texts.jsonl"), Path(folder, "index")
        write_texts(file, texts)
        models = ("--bi_model_name_or_path", retriever, "--max_vetoed", max_vetoed, "--index_dir", index)
        ours, printed = timed(
            ROOT / "run_mine.py", *models, "--input_file", file, "--output_file", Path(folder, "out.csv")
        )
        theirs, _ = timed("-c", PEER, retriever, file)
        queries = {"plain": time_queries(index, texts, 0), "with_veto": time_queries(index, texts, int(max_vetoed))}
    found = {"pairlab": ours, "paraphrase_mining": theirs, "queries": queries, "summary": printed.splitlines()[:-1]}
    write_json(Path(target), {"texts": len(texts), **found})


if __name__ == "__main__":
    main(sys.argv[1:])

"""run_mine.py, then sentence-transformers' paraphrase_mining. Usage: RUN RETRIEVER DATA_DIR TEXTS JSON"""

import json
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from pairlab.runs.files import write_json
from recipes.processes import ROOT, timed

TASKS = ("qqp", "stsb", "sst2", "mnli", "mrpc", "paws", "rte")
PEER = """import json, sys
from sentence_transformers import SentenceTransformer, util
util.paraphrase_mining(SentenceTransformer(sys.argv[1]), [json.loads(line)["text"] for line in open(sys.argv[2])])"""


def main(argv: Sequence[str]) -> None:
    run, retriever, data_dir, size, target = argv
    tasks = (
        load_data(DataArguments(task_name=task, data_dir=data_dir or None), 1 if task == "sst2" else 2)
        for task in TASKS
    )
    distinct = {
        " ".join(text.casefold().split()): text for data in tasks for row in data.texts() for text in row["texts"]
    }
    if int(size) > len(distinct):
        raise SystemExit(f"The tasks have only {len(distinct):,} distinct texts. Lower SIZES.")
    texts = random.Random(0).sample(list(distinct.values()), int(size))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "texts.jsonl")).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        models = ("--model_name_or_path", run, "--bi_model_name_or_path", retriever)
        ours, printed = timed(
            ROOT / "run_mine.py", *models, "--input_file", file, "--output_file", Path(folder, "out.csv")
        )
        theirs, _ = timed("-c", PEER, retriever, file)
    summary = printed.splitlines()[:-1]
    write_json(Path(target), {"texts": len(texts), "pairlab": ours, "paraphrase_mining": theirs, "summary": summary})


if __name__ == "__main__":
    main(sys.argv[1:])

"""Score and time fewshot and SetFit on the same encoder and draws. Usage: DATA_DIR CASE JSON [FLAG ...]

The time runs from loading the encoder to a fitted model. SetFit is measured only where it is installed.
"""

import importlib.util
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from datasets import Dataset

from pairlab.labelling import fewshot
from pairlab.runs.files import write_json
from pairlab.tasks.classification.setup import TextSetup
from recipes.fewshot.accuracy import scores
from recipes.fewshot.data import describe, load_case, set_up_fewshot
from recipes.mistakes import explained

SETFIT_SETTINGS = {"num_iterations": 20, "num_epochs": 1, "batch_size": 16}  # those of Tunstall et al. 2022


def run_fewshot(setup: TextSetup, test: pd.DataFrame) -> dict[str, float]:
    start = time.perf_counter()
    fitted = fewshot.fit(setup)
    seconds = time.perf_counter() - start
    records = fewshot.predict(fitted, [{"id": "", "texts": [text], "label": None} for text in test["text"]])
    return scores(setup, list(test["label"]), [record["prediction"] for record in records]) | {"seconds": seconds}


def run_setfit(setup: TextSetup, labelled: pd.DataFrame, test: pd.DataFrame, folder: str) -> dict[str, float]:
    from setfit import SetFitModel, Trainer, TrainingArguments

    start = time.perf_counter()
    model = SetFitModel.from_pretrained(setup.model_args.model_name_or_path)
    arguments = TrainingArguments(folder, save_strategy="no", report_to="none", **SETFIT_SETTINGS)
    rows = Dataset.from_pandas(labelled[["text", "label"]], preserve_index=False)
    Trainer(model, arguments, train_dataset=rows).train()
    seconds = time.perf_counter() - start
    return scores(setup, list(test["label"]), list(model.predict(list(test["text"])))) | {"seconds": seconds}


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result, *flags = argv
    case = load_case(Path(data_dir), name)
    draws = []
    for labelled in case.draws:
        with tempfile.TemporaryDirectory() as folder:  # so that no draw finds its vectors cached
            uncached = [*flags, "--vector_cache_dir", folder]
            setup = set_up_fewshot(labelled, case.unlabelled, uncached, problem_type="classification")
            draws.append({"fewshot": run_fewshot(setup, case.test)})
            if importlib.util.find_spec("setfit"):
                draws[-1]["setfit"] = run_setfit(setup, labelled, case.test, folder)
        print(name, draws[-1], file=sys.stderr)
    write_json(Path(result), describe(setup) | {"setfit_settings": SETFIT_SETTINGS, "draws": draws})


if __name__ == "__main__":
    main(sys.argv[1:])

"""Time each feature through each interface, from the start of a process to the written file, on MNLI's texts."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch

import pairlab
from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from data_utils.rows import sample
from pairlab.inference.batching import batches_by_rows
from pairlab.runs.files import read_json, write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained
from recipes.processes import timed
from recipes.serve.servers import PAIRLAB, post, started
from recipes.speed.programs import PROGRAMS, Flags

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MPNET = "sentence-transformers/paraphrase-mpnet-base-v2"
LABELLED_ROWS = 30
ROWS_PER_REQUEST = 256
SCORES = {"contradiction": 0.0, "neutral": 0.5, "entailment": 1.0}


class Feature(NamedTuple):
    """A job: its function in `programs`, the kind of its `file`, and its command and endpoint if it has them."""

    program: str
    file: str
    flags: Flags
    command: str | None = None
    endpoint: str | None = None
    peer_flags: Flags | None = None

    @property
    def trains(self) -> bool:
        return "num_train_epochs" in self.flags


def list_features(index: Path, tiny: str | None) -> list[Feature]:
    """Mining and labelling choose their own models, unless a `tiny` one is to stand in for all."""
    encoder = {"model_name_or_path": tiny or MINILM}
    mining = {"bi_model_name_or_path": tiny, "max_vetoed": 0} if tiny else {}
    training = encoder | {"num_train_epochs": 1}
    return [
        Feature("embed", "texts", encoder, endpoint="/embed"),
        Feature("predict", "pairs", {"model_name_or_path": tiny or CROSS_ENCODER}, "predict", "/predict"),
        Feature("mine", "texts", mining, "mine", peer_flags={"bi_model_name_or_path": tiny or MINILM}),
        Feature("query", "queries", mining | {"index_dir": str(index)}, "mine", None if tiny else "/index/query"),
        Feature("label", "sheet", encoder if tiny else {}, "label", peer_flags={"model_name_or_path": tiny or MPNET}),
        Feature("train_pairs", "labelled_pairs", training | {"model": "cross"}, "glue-pairs"),
        Feature("train_relatedness", "scored_pairs", training | {"model": "bi"}, "str"),
        Feature("train_classifier", "labelled_texts", training, "classification"),
        Feature("pretrain", "texts", training | {"guide_model_name_or_path": tiny or MINILM}, "contrastive-pretrain"),
    ]


def input_table(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Make a kind of file from rows with `sentence1`, `sentence2` and `label`."""
    pairs = rows[["sentence1", "sentence2"]]
    texts = pd.DataFrame({"text": rows["sentence1"]})
    return {
        "texts": texts,
        "queries": pd.DataFrame({"text": rows["sentence2"]}),
        "sheet": texts.assign(label=rows["label"][:LABELLED_ROWS]),
        "labelled_texts": texts.assign(label=rows["label"]),
        "pairs": pairs,
        "labelled_pairs": rows,
        "scored_pairs": pairs.assign(score=rows["label"].map(SCORES)),
    }[kind]


def _words(flags: Flags) -> list[str]:
    return [word for name, value in flags.items() for word in (f"--{name}", str(value))]


def _command_seconds(*words: object) -> float:
    return timed("-m", "pairlab", *words)[0]["seconds"]


def _program_seconds(program: str, file: Path, output: Path, flags: Flags) -> float:
    return timed("-m", "recipes.speed.programs", program, file, output, json.dumps(flags))[0]["seconds"]


def _http_seconds(feature: Feature, endpoint: str, table: pd.DataFrame, output: Path) -> float:
    """Start a server, send it the rows from one client, and write its answers."""
    key, rows = {
        "/embed": ("inputs", list(table.iloc[:, 0])),
        "/predict": ("inputs", table.to_numpy().tolist()),
        "/index/query": ("rows", table.to_dict("records")),
    }[endpoint]
    start = time.perf_counter()
    with started(*PAIRLAB, *_words(feature.flags)) as server:
        connection = server.connect()
        replies = [post(connection, endpoint, {key: part}) for part in batches_by_rows(rows, ROWS_PER_REQUEST)]
    if any(reply.status != 200 for reply in replies):
        raise SystemExit(f"{endpoint} failed.")
    output.write_bytes(b"\n".join(reply.body for reply in replies))
    return round(time.perf_counter() - start, 1)


def time_feature(feature: Feature, table: pd.DataFrame, folder: Path) -> dict[str, float]:
    """Return the seconds of each interface and of the peer. Each starts with an empty cache of vectors."""
    file = folder / "input.csv"
    table.to_csv(file, index=False)
    cache = {"label": "vector_cache_dir", "pretrain": "guide_cache_dir"}.get(feature.program)

    def flags(interface: str) -> Flags:
        return feature.flags | ({cache: str(folder / f"{interface}-cache")} if cache else {})

    seconds = {}
    if feature.command:
        files = ("--input_file", file, "--output_file", folder / "command.csv")
        if feature.trains:
            files = ("--train_file", file, "--output_dir", folder / "command")
        seconds["command"] = _command_seconds(feature.command, *files, *_words(flags("command")))
    seconds["Python"] = _program_seconds(feature.program, file, folder / "python", flags("python"))
    if feature.endpoint:
        seconds["HTTP"] = _http_seconds(feature, feature.endpoint, table, folder / "http")
    if (peer := f"peer_{feature.program}") in PROGRAMS:
        seconds["peer"] = _program_seconds(peer, file, folder / "peer", feature.peer_flags or feature.flags)
    return seconds


def time_afterwards(folder: Path) -> dict[str, dict[str, float]]:
    """Export and report on the runs that `time_feature` has left. These two have only a command."""
    export = _command_seconds("export", "--model_name_or_path", folder / "command", "--output_dir", folder / "onnx")
    report = _command_seconds("report", folder / "command", folder / "python", "--output_dir", folder / "report")
    return {"export": {"command": export}, "report": {"command": report}}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("result", type=Path, help="The JSON file to write. Jobs that it has are not run again.")
    parser.add_argument("--data_dir")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 2000])
    parser.add_argument("--training_rows", type=int, nargs="+", default=[100, 600])
    parser.add_argument("--tiny", help="A model to use in place of all others.")
    return parser.parse_args(argv)


@explained()
def main(argv: Sequence[str]) -> None:
    args = parse(argv)
    pool = load_data(DataArguments(task_name="mnli", data_dir=args.data_dir), 2, ["train"]).splits["train"]
    drawn = sample(pool, max(args.rows + args.training_rows), seed=0)
    rows = pd.DataFrame([[*row["texts"], row["label"]] for row in drawn], columns=["sentence1", "sentence2", "label"])
    jobs = read_json(args.result)["jobs"] if args.result.is_file() else {}
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        for feature in list_features(index, args.tiny):
            for size in args.training_rows if feature.trains else args.rows:
                if str(size) in jobs.get(feature.program, {}):
                    continue
                if feature.program == "query" and not index.is_dir():
                    models = {name: value for name, value in feature.flags.items() if name != "index_dir"}
                    pairlab.Index.build(input_table(rows, "texts"), index, **models)
                folder = Path(tempfile.mkdtemp(dir=scratch))
                found = {feature.program: time_feature(feature, input_table(rows[:size], feature.file), folder)}
                if feature.program == "train_pairs":
                    found |= time_afterwards(folder)
                for name, seconds in found.items():
                    jobs.setdefault(name, {})[str(size)] = seconds
                write_json(args.result, {"hardware": hardware(torch.device("cpu")), "jobs": jobs})


if __name__ == "__main__":
    main(sys.argv[1:])

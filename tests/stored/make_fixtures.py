"""Record a release: its flags, its Python interface, and tiny finished and interrupted runs.

The files stand for what users have written and stored, so they are never made again from later code. Those of 0.1
come from commit 414a075: copy tests/stored into a checkout of it, and there run

    python -m tests.stored.make_fixtures
"""

import contextlib
import json
import lzma
import shutil
import tarfile
import tempfile
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer
from transformers.hf_argparser import string_to_bool

from tests.helpers import sample_rows, write_csv
from tests.stored import release

EXAMPLE_VALUES = {int: "3", float: "0.5", string_to_bool: "false"}


def make_inputs():
    pairs = [(row["sentence1"], row["sentence2"], row["label"]) for row in sample_rows("pairs_test.csv")[:16]]
    reviews = [(row["text"], row["label"]) for row in sample_rows("reviews_en.csv")[:16]]
    scores = [(first, second, len(first) % 7 + 0.5) for first, second, _ in pairs]
    write_csv(Path("pairs.csv"), [("sentence1", "sentence2", "label"), *pairs])
    write_csv(Path("scores.csv"), [("sentence1", "sentence2", "score"), *scores])
    write_csv(Path("reviews.csv"), [("text", "label"), *reviews])
    numbered = [(first, second, number % 2) for number, (first, second, _) in enumerate(pairs)]
    for task in ("mrpc", "paws"):
        Path("tasks", task).mkdir(parents=True)
        for split in ("train", "validation", "test"):
            write_csv(Path("tasks", task, f"{split}.csv"), [("sentence1", "sentence2", "label"), *numbered])

    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", *letters, *(f"##{one}" for one in letters)]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained("tiny")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(tokens), max_position_embeddings=32, initializer_range=0.3, **sizes)
    BertModel(config).save_pretrained("tiny")


def make_runs():
    for name, command in release.STORED_RUNS.items():
        steps = release.count_steps(command, f"finished/{name}")
        release.count_steps(command, f"interrupted/{name}", stop_after=steps - release.STEPS_LEFT[name])
    with tarfile.open(release.RUNS_FILE, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path)


def example_uses(action):
    """Ways to write a flag: under each of its names, with each choice, bare, and with several values."""
    value = EXAMPLE_VALUES.get(action.type, "3")
    choices = [str(choice) for choice in action.choices or [value]]
    uses = []
    for flag in action.option_strings:
        if action.nargs in (0, "?"):
            uses.append([flag])
        if action.nargs != 0:
            uses += [[flag, choice] for choice in choices]
        if action.nargs == "+":
            uses.append([flag, choices[0], choices[-1]])
    return uses


def parsed_uses(parser):
    uses = []
    for action in parser._actions:
        if action.dest == "help":
            continue
        for words in example_uses(action):
            with contextlib.suppress(ValueError):  # a few of the Trainer's flags take objects, which no text can give
                uses.append([words, release.parsed_value(parser, words)])
    return uses


def describe_flags():
    flags, defaults = {}, {}
    for name, command in release.SHORTEST_COMMANDS.items():
        parser, defaults[name] = release.start(name)
        script = command.split()[0]
        if script not in flags:
            flags[script] = {"command": name, "uses": parsed_uses(parser)}
    return flags, defaults


def main():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make_inputs()
        flags, defaults = describe_flags()
        shutil.rmtree("started")
        make_runs()
    interface = json.dumps({"flags": flags, "defaults": defaults})
    release.INTERFACE_FILE.write_bytes(lzma.compress(interface.encode()))


if __name__ == "__main__":
    main()

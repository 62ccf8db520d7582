"""What the release tests share with the script that made their fixtures.

Scripts are driven through `main(argv)` and watched through argparse and the stock Trainer, so that pairlab's own
modules are free to move.
"""

import argparse
import contextlib
import importlib
import json
import pkgutil
from pathlib import Path
from unittest.mock import patch

from transformers import Trainer

FIXTURES = Path(__file__).parents[1] / "fixtures"
INTERFACE_FILE = FIXTURES / "release_0_1_interface.json.xz"
RUNS_FILE = FIXTURES / "release_0_1_runs.tar.xz"

PACKAGES = ("modeling", "data_utils", "pairlab")

# Paths in these commands are relative to the folder that RUNS_FILE is unpacked in.
PAIRS = "--train_file pairs.csv --validation_file pairs.csv --test_file pairs.csv"
SCORES = "--train_file scores.csv --validation_file scores.csv --test_file scores.csv"
REVIEWS = "--train_file reviews.csv --validation_file reviews.csv --test_file reviews.csv"
TASKS = "--task_name mrpc --intermediate_tasks paws --data_dir tasks"
TINY = "--model_name_or_path tiny"
BOTH_TINY = f"{TINY} --bi_model_name_or_path tiny"
FOUR_STEPS = "--learning_rate 0.02 --per_device_train_batch_size 8 --num_train_epochs 2 --save_steps 1"

# The least that each script and method needs, so that all else is at its default.
SHORTEST_COMMANDS = {
    "crobi": f"glue_pairs {PAIRS} {BOTH_TINY}",
    "cross": f"glue_pairs --model cross {PAIRS} {TINY}",
    "bi": f"glue_pairs --model bi {PAIRS} {TINY}",
    "stack": f"str {SCORES} {BOTH_TINY}",
    "regressor": f"str --model regressor {SCORES} {TINY}",
    "metric_mlp": f"str --model metric_mlp {SCORES} {TINY}",
    "bi-scorer": f"str --model bi {SCORES} {TINY}",
    "lexical": f"str --model lexical {SCORES}",
    "ngd": f"str --model ngd {SCORES}",
    "bigram": f"str --model bigram {SCORES}",
    "encoder": f"classification {REVIEWS} {TINY}",
    "crnn": f"classification --model crnn {REVIEWS}",
    "lfcn": f"classification --model lfcn {REVIEWS} {TINY}",
    "weighted": f"contrastive_pretrain --train_file reviews.csv {TINY} --guide_model_name_or_path tiny",
    "simcse": f"contrastive_pretrain --objective simcse --train_file reviews.csv {TINY}",
    "tsdae": f"contrastive_pretrain --objective tsdae --train_file reviews.csv {TINY}",
    "predict": "predict",
    "mine": "mine",
    "export": "export",
    "report": "report no-such-run",
}
TRAINING_SCRIPTS = ("glue_pairs", "str", "classification", "contrastive_pretrain")

# Each is stored twice: in finished/NAME, and in interrupted/NAME with STEPS_LEFT of its steps still to take.
STORED_RUNS = {
    "crobi": f"glue_pairs {PAIRS} {BOTH_TINY} {FOUR_STEPS}",
    "chain": f"glue_pairs --model cross {TASKS} {TINY} {FOUR_STEPS}",
    "folds": f"str --model regressor --folds 2 {SCORES} {TINY} {FOUR_STEPS}",
    "simcse": f"contrastive_pretrain --objective simcse --train_file reviews.csv {TINY} {FOUR_STEPS}",
    "fine-tuned": f"classification {REVIEWS} --model_name_or_path finished/simcse {FOUR_STEPS}",
}
STEPS_LEFT = {"crobi": 1, "chain": 1, "folds": 5, "simcse": 1, "fine-tuned": 1}


class Stop(BaseException):
    """Ends a script early, past any handler of errors."""


def run_script(command, output_dir=None):
    script, *flags = command.split()
    if script in TRAINING_SCRIPTS:
        flags += ["--output_dir", output_dir, "--use_cpu", "--disable_tqdm", "true"]
    importlib.import_module(f"run_{script}").main(flags)


def count_steps(command, output_dir, stop_after=None):
    """Run a command, and return how many training steps it took. It is stopped after `stop_after` of them."""
    steps = 0
    training_step = Trainer.training_step

    def counted(trainer, *args, **kwargs):
        nonlocal steps
        if steps == stop_after:
            raise Stop
        steps += 1
        return training_step(trainer, *args, **kwargs)

    with patch.object(Trainer, "training_step", counted), contextlib.suppress(Stop):
        run_script(command, output_dir)
    return steps


def start(name):
    """Start one of SHORTEST_COMMANDS, and return the parser of its flags and the value that each flag got."""
    command = SHORTEST_COMMANDS[name]
    calls = []
    parse_known_args = argparse.ArgumentParser.parse_known_args

    def watched(parser, *args, **kwargs):
        values, unknown = parse_known_args(parser, *args, **kwargs)
        calls.append((parser, dict(vars(values))))
        return values, unknown

    folder = Path("started", name)
    trains = command.split()[0] in TRAINING_SCRIPTS
    with patch.object(argparse.ArgumentParser, "parse_known_args", watched):
        if trains:
            count_steps(command, folder.as_posix(), stop_after=0)
        else:
            with contextlib.suppress(ValueError):  # these commands name no input, which shows after parsing
                run_script(command)
    parser, values = max(reversed(calls), key=lambda call: len(call[0]._option_string_actions))
    if trains:  # a default can depend on the method, and the run's record has the one that was used
        record = min(folder.glob("run*.json"))
        values |= json.loads(record.read_text("utf-8"))["arguments"]
    return parser, as_json(values)


def parsed_value(parser, words):
    """The value that a parser gives to the flag that `words` begins with."""
    positionals = [action.dest for action in parser._actions if not action.option_strings]
    values, unknown = parser.parse_known_args([*positionals, *words])
    assert not unknown, f"{unknown} is not understood"
    return as_json(getattr(values, parser._option_string_actions[words[0]].dest))


def as_json(value):
    return json.loads(json.dumps(value, default=str))


def module_names():
    """The scripts, and every module of the packages."""
    names = [path.stem for path in sorted(Path(__file__).parents[2].glob("run_*.py"))]
    for package in PACKAGES:
        names.append(package)
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                names.append(module.name)
    return names

"""The `pairlab` command, and the way in which every script starts and fails."""

import importlib
import inspect
import io
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from pairlab import runtime
from pairlab.errors import Interrupted, PairlabError, is_disk_full, is_out_of_memory
from pairlab.launchers import failing_together, refuse_unjoined_launch
from pairlab.version import __version__

COMMANDS = {
    "glue-pairs": "train and evaluate a sentence-pair model: crobi, cross or bi",
    "str": "score how related two texts are, with or without labels",
    "contrastive-pretrain": "pre-train an encoder on unlabelled text: weighted, simcse or tsdae",
    "classification": "train and evaluate a classifier of single texts: encoder, crnn, lfcn or fewshot",
    "label": "label a whole sheet from the rows that you have labelled",
    "predict": "add a model's answers to the rows of a table",
    "mine": "find the duplicates among the texts of a file",
    "serve": "answer HTTP requests with a model or an index",
    "export": "write a model as ONNX",
    "sweep": "run a training command over seeds and a grid of flags, and report",
    "report": "compare runs: means over seeds, ensembles, significance tests and errors",
}
# What else saves memory, by script.
LESS_MEMORY = {
    **dict.fromkeys(
        ("run_glue_pairs", "run_str", "run_contrastive_pretrain", "run_classification"),
        "Lower --per_device_train_batch_size and --per_device_eval_batch_size, take",
    ),
    **dict.fromkeys(("run_predict", "run_mine"), "Lower --batch_size, take"),
}
SWEEP_VARIABLE = "PAIRLAB_SWEEP_PID"
Main = Callable[[Sequence[str]], None]


def _set_up_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    first_process = os.environ.get("LOCAL_RANK", "0") in ("0", "-1")
    for name in ("pairlab", "data_utils"):
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.propagate = False
        logger.setLevel(logging.INFO if first_process else logging.ERROR)
    # The Trainer reports on every run that it has copied token ids that only text generation reads.
    logging.getLogger("transformers.trainer_utils").addFilter(lambda record: "PAD/BOS/EOS" not in record.getMessage())


def _fail(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(status) from None


def _stop_with_sweep() -> None:
    """In a run of a sweep, stop as on SIGTERM once the sweep is gone. One that is killed cannot stop its runs."""
    sweep = os.environ.pop(SWEEP_VARIABLE, None)
    if not sweep or os.name != "posix":
        return

    def watch() -> None:
        while os.getppid() == int(sweep):
            time.sleep(0.5)
        while True:  # Python ignores an exit that is raised in a finaliser
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(10)

    threading.Thread(target=watch, daemon=True).start()


def _memory_remedy(main: Main) -> str:
    first = LESS_MEMORY.get(Path(inspect.getfile(main)).stem, "Take")
    return f"{first} a smaller model or fewer rows, or close other programs."


def run(main: Main, argv: Sequence[str] | None = None) -> None:
    """Call a script's `main` as a command: with logging, and so that a user's mistake ends in one message.

        if __name__ == "__main__":
            cli.run(main)

    Args:
        main: Takes the words of the command line.
        argv: Those words. Default: the process's own.
    """
    _set_up_logging()
    signal.signal(signal.SIGTERM, lambda *_: _fail("Stopped by SIGTERM.", 143))  # so that partial files are removed
    _stop_with_sweep()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names may be in a script that the locale lacks
    if argv is None:
        argv = sys.argv[1:]
        runtime.collect_seldom()
    try:
        refuse_unjoined_launch()
        with runtime.command_process(), failing_together():
            main(argv)
    except Interrupted as error:
        _fail(str(error), error.pairlab_status)
    except PairlabError as error:
        _fail(f"error: {error}", error.pairlab_status)
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except KeyboardInterrupt:
        _fail("Interrupted. Run the same command again; training resumes where it stopped.", 130)
    except Exception as error:
        if is_out_of_memory(error):
            where = "The GPU is out of memory" if "cuda" in str(error).lower() else "Out of memory"
            _fail(f"error: {where}. {_memory_remedy(main)}", 1)
        if not is_disk_full(error):
            raise
        _fail(f"error: {error}. Free some disk space, and run the same command again.", 1)


def _usage() -> str:
    lines = ["usage: pairlab COMMAND [--help | flags]", ""]
    for name, summary in COMMANDS.items():
        lines.append(f"  {name:22}{summary}")
    return "\n".join(lines)


def main() -> None:
    """Run the script that the first word of the command line names."""
    command, *argv = sys.argv[1:] or ["--help"]
    if command in COMMANDS:
        sys.argv[0] = f"pairlab {command}"
        runtime.collect_seldom()
        try:
            script = importlib.import_module(f"run_{command.replace('-', '_')}")
        except KeyboardInterrupt:  # importing torch takes seconds
            _fail("Interrupted.", 130)
        sys.argv[1:] = argv
        run(script.main)
    elif command in ("-h", "--help"):
        print(_usage())
    elif command == "--version":
        print(__version__)
    else:
        _fail(f"error: unknown command {command!r}.\n{_usage()}", 2)

"""The `pairlab` command, and the way in which every script starts and fails."""

import errno
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence

from pairlab import __version__

COMMANDS = {
    "glue-pairs": "train and evaluate a sentence-pair model: crobi, cross or bi",
    "str": "score how related two texts are, with or without labels",
    "contrastive-pretrain": "pre-train an encoder on unlabelled text: weighted, simcse or tsdae",
    "classification": "train and evaluate a classifier of single texts: encoder, crnn or lfcn",
    "predict": "add a model's answers to the rows of a table",
    "mine": "find the duplicates among the texts of a file",
    "export": "write a model as ONNX",
    "report": "compare runs: means over seeds, ensembles, significance tests and errors",
}
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # known by their text, since tokenizers raises a bare Exception
Main = Callable[[Sequence[str]], None]


def _set_up_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    first_process = os.environ.get("LOCAL_RANK", "0") in ("0", "-1")
    for name in ("pairlab", "data_utils"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO if first_process else logging.ERROR)
    # The Trainer reports on every run that it has copied token ids that only text generation reads.
    logging.getLogger("transformers.trainer_utils").addFilter(lambda record: "PAD/BOS/EOS" not in record.getMessage())


def run(main: Main, argv: Sequence[str] | None = None) -> None:
    """Call a script's `main`. A user's mistake ends with status 2 and one message."""
    _set_up_logging()
    signal.signal(signal.SIGTERM, lambda *_: _fail("Stopped by SIGTERM.", 143))  # so that partial files are removed
    if "torch" in sys.modules:
        from pairlab.runtime import tune_process

        tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names may be in a script that the locale lacks
    try:
        main(sys.argv[1:] if argv is None else argv)
    except Exception as error:
        if not hasattr(error, "pairlab_status") and any(os.strerror(code) in str(error) for code in DISK_FULL):
            _fail(f"error: {error}. Free some disk space, and run the same command again.", 1)
        # The layers share no base class, so each of our errors carries its status.
        if (status := getattr(error, "pairlab_status", None)) is None:
            raise
        _fail(f"error: {error}" if status < 128 else str(error), status)
    except KeyboardInterrupt:
        _fail("Interrupted. Run the same command again; training resumes where it stopped.", 130)


def _fail(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    raise SystemExit(status) from None


def main() -> None:
    command, *argv = sys.argv[1:] or ["--help"]
    usage = "usage: pairlab COMMAND [--help | flags]\n\n" + "\n".join(
        f"  {name:22}{text}" for name, text in COMMANDS.items()
    )
    if command in COMMANDS:
        sys.argv[0] = f"pairlab {command}"
        run(importlib.import_module(f"run_{command.replace('-', '_')}").main, argv)
    elif command in ("-h", "--help", "--version"):
        print(__version__ if command == "--version" else usage)
    else:
        _fail(f"error: unknown command {command!r}.\n{usage}", 2)

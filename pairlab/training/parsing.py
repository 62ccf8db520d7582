"""Reading flags and `--config` files into dataclasses."""

import difflib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from pairlab.training.errors import UsageError

RENAMED = {
    "--warmup_ratio": "Give the fraction to --warmup_steps.",
    "--evaluation_strategy": "Use --eval_strategy.",
    "--group_by_length": "Batches are grouped by length unless --train_sampling_strategy says otherwise.",
    "--overwrite_output_dir": "A run is never overwritten: delete the folder, or name another --output_dir.",
}


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See --help.")


def _config_flags(path: str) -> list[str]:
    """A config file as flags, so that its values are typed and checked exactly as flags are."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        # BaseLoader keeps every value a string: YAML's own rules would turn `no` into False.
        settings = json.loads(text) if path.endswith(".json") else yaml.load(text, yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read --config {path}: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise UsageError(f"--config {path} must map flag names to values.")
    flags = []
    for name, value in settings.items():
        if isinstance(value, list):
            flags += [f"--{name}", *map(str, value)] if value else []
        elif value not in (None, "", "null", "~"):
            flags.append(f"--{name}={json.dumps(value) if isinstance(value, dict) else value}")
    return flags


def parse_arguments(
    kinds: Sequence[Any],
    argv: Sequence[str],
    description: str | None,
    defaults: Callable[[Any], dict[str, Any]] = lambda _: {},
) -> Any:
    """One instance of each dataclass in `kinds`. Flags override `--config`, which overrides `defaults`.

    `defaults` is given the flags, so that each method can have its own.
    """
    config_parser = _Parser(add_help=False, allow_abbrev=False)
    config_parser.add_argument("--config")
    config, flags = config_parser.parse_known_args(argv)
    flags = [*(_config_flags(config.config) if config.config else []), *flags]

    parser = _Parser(kinds, description=description, allow_abbrev=False, usage="%(prog)s [--config FILE] [flags]")
    parser.add_argument("--config", help="A YAML or JSON file of flags; those on the command line override it.")
    for action in parser._actions:
        if action.type is string_to_bool:  # also where the default is None, a bare flag means true
            action.nargs, action.const = "?", True
    given, _ = parser.parse_known_args([flag for flag in flags if flag not in ("-h", "--help")])
    parser.set_defaults(**defaults(given))
    values, unknown = parser.parse_known_args(flags)
    if unknown:
        name = unknown[0].partition("=")[0]
        close = difflib.get_close_matches(
            name, [flag for flag in parser._option_string_actions if "-" not in flag[2:]], 1
        )
        raise UsageError(
            f"Unknown flag {name}. {RENAMED.get(name) or (f'Did you mean {close[0]}?' if close else 'See --help.')}"
        )
    try:
        return tuple(
            kind(**{name: value for name, value in vars(values).items() if name in kind.__dataclass_fields__})
            for kind in kinds
        )
    except ValueError as error:
        raise UsageError(str(error)) from error

"""Read flags, `--config` files and keywords into dataclasses."""

import argparse
import difflib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

import yaml

from pairlab import runtime
from pairlab.errors import UsageError
from pairlab.help import format_help
from pairlab.runs.files import check_writable

if TYPE_CHECKING:
    from pairlab.tasks.methods import Method

Kind = TypeVar("Kind")
Rest = Literal["words", "flags"] | None  # what a command takes beside its own flags

RENAMED = {
    "--warmup_ratio": "Give the fraction to --warmup_steps.",
    "--evaluation_strategy": "Use --eval_strategy.",
    "--group_by_length": "Batches are grouped by length unless --train_sampling_strategy says otherwise.",
    "--overwrite_output_dir": "A run is never overwritten: delete the folder, or name another --output_dir.",
}


@dataclass
class Flags:
    """The parsed flags of one launch. Their defaults can still change, once the method and the data are known.

    Attributes:
        values: The value of every flag.
        given: The names of the flags that the user gave, also in a `--config` file.
        rest: The words that belong to no flag.
    """

    values: argparse.Namespace
    given: set[str]
    rest: Sequence[str] = ()

    def set_defaults(self, defaults: Mapping[str, Any]) -> None:
        """Change the flags in `defaults` that the user did not give."""
        for name, value in defaults.items():
            if name not in self.given:
                setattr(self.values, name, value)

    def build(self, kind: type[Kind]) -> Kind:
        """Make the dataclass `kind` from its flags, which checks them."""
        names = [field.name for field in fields(kind) if field.init]  # type: ignore[arg-type]
        try:
            return kind(**{name: getattr(self.values, name) for name in names})
        except ValueError as error:
            raise UsageError(str(error)) from error


def _as_word(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value)
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value)


def as_words(settings: Mapping[str, Any]) -> list[str]:
    """Write settings as a command line, so that they are typed and checked exactly as flags are. None is left out."""
    words = []
    for name, value in settings.items():
        if isinstance(value, list) and value and isinstance(value[0], list):  # a flag that is repeated
            for group in value:
                words += as_words({name: group})
        elif isinstance(value, list | tuple):
            words += [f"--{name}", *map(_as_word, value)]
        elif value is not None:
            words.append(f"--{name}={_as_word(value)}")
    return words


def _read_config(path: str) -> dict[str, Any]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        # BaseLoader keeps every value a string: YAML's own rules would turn `no` into False.
        settings = json.loads(text) if path.endswith(".json") else yaml.load(text, yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read --config {path}: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise UsageError(f"--config {path} must map flag names to values.")
    return {name: value for name, value in settings.items() if value not in ("", "null", "~", [])}


def _refuse(message: str) -> NoReturn:
    """Stand in for argparse's `error`, which would print the usage and exit."""
    raise UsageError(f"{message}. See --help.")


def _expand_config(argv: Sequence[str]) -> list[str]:
    """Replace `--config FILE` by the file's flags. They come first, so that the others override them."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.error = _refuse  # type: ignore[method-assign]
    parser.add_argument("--config")
    found, words = parser.parse_known_args(argv)
    if found.config:
        # The flag stays between them, so that a list at the end of the file takes no word of the command line.
        return [*as_words(_read_config(found.config)), f"--config={found.config}", *words]
    return words


def _make_parser(kinds: Sequence[Any], description: str | None) -> argparse.ArgumentParser:
    from transformers import HfArgumentParser
    from transformers.hf_argparser import string_to_bool

    summary = (description or "").partition("\n\n")[0]
    parser = HfArgumentParser(kinds, description=summary, allow_abbrev=False, usage="%(prog)s [--config FILE] [flags]")
    parser.error = _refuse
    parser.add_argument("--config", help="A YAML or JSON file of flags; those on the command line override it.")
    for action in parser._actions:
        if action.type is string_to_bool:  # also where the default is None, a bare flag means true
            action.nargs = "?"
            action.const = True
        elif action.type == list[str]:  # a list of lists, for a flag that is repeated
            action.type = str
    return parser


def _refuse_unknown(word: str, parser: argparse.ArgumentParser) -> NoReturn:
    name = word.partition("=")[0]
    known = [flag for flag in parser._option_string_actions if "-" not in flag[2:]]
    close = difflib.get_close_matches(name, known, 1)
    advice = "See --help."
    if name in RENAMED:
        advice = RENAMED[name]
    elif close:
        advice = f"Did you mean {close[0]}?"
    raise UsageError(f"Unknown flag {name}. {advice}")


def _check_output_dir(values: argparse.Namespace) -> None:
    writes = os.environ.get("RANK", "0") == "0" and not getattr(values, "check_data", False)
    if writes and getattr(values, "output_dir", None):
        check_writable(Path(values.output_dir).expanduser())


def list_flags(kinds: Sequence[Any]) -> set[str]:
    """Name the flags of a training command that take several values."""
    from pairlab.training.arguments import RunArguments

    return {action.dest for action in _make_parser((*kinds, RunArguments), None)._actions if action.nargs == "+"}


def read_flags(
    kinds: Sequence[Any],
    argv: Sequence[str],
    description: str | None = None,
    methods: "Mapping[str, Method] | None" = None,
    rest: Rest = None,
) -> Flags:
    """Parse a command line, or print the help and exit. `--help` needs neither torch nor transformers.

        flags = read_flags(FLAG_GROUPS, sys.argv[1:], __doc__, METHODS)
        data_args = flags.build(DataArguments)

    Args:
        kinds: The dataclasses whose fields are the flags.
        argv: The words of the command line.
        description: The start of the help: what the command does, and an example.
        methods: A training job's table of methods. Such a job also takes all flags of `RunArguments`.
        rest: As in `parse_arguments`.
    """
    if "--help" in argv or "-h" in argv:
        print(format_help(kinds, description, methods))
        raise SystemExit(0)
    if methods:
        from pairlab.training.arguments import RunArguments

        kinds = (*kinds, RunArguments)
    parser = _make_parser(kinds, description)
    if "--help-all" in argv or "--help_all" in argv:
        if methods:
            parser.set_defaults(**next(iter(methods.values())).defaults)
        parser.print_help()
        raise SystemExit(0)

    words = _expand_config(argv)
    values, unknown = parser.parse_known_args(words)
    for word in unknown:
        if rest is None or (rest == "words" and word.startswith("-")):
            _refuse_unknown(word, parser)
    given = set()
    for word in words:
        action = parser._option_string_actions.get(word.partition("=")[0])
        if action:
            given.add(action.dest)
    _check_output_dir(values)
    if getattr(values, "fast_path", True) and all(getattr(kind, "always_needs_torch", True) for kind in kinds):
        runtime.tune_command_process()
    return Flags(values, given, unknown)


def parse_arguments(
    kinds: Sequence[Any],
    argv: Sequence[str],
    description: str | None,
    defaults: Callable[[Any], dict[str, Any]] = lambda _: {},
    rest: Rest = None,
) -> Any:
    """Parse a command line into one instance of each dataclass.

        source, target = parse_arguments((InputArguments, OutputArguments), sys.argv[1:], __doc__)

    Args:
        kinds: The dataclasses whose fields are the flags.
        argv: The words of the command line. They override a `--config` file.
        description: The start of the help: what the command does, and an example.
        defaults: Is given the parsed flags, and returns other defaults for some of them.
        rest: Also take positional `words`, or those and unknown `flags`. They are returned last, as a list.
    """
    flags = read_flags(kinds, argv, description, rest=rest)
    flags.set_defaults(defaults(flags.values))
    built = tuple(flags.build(kind) for kind in kinds)
    return (*built, flags.rest) if rest else built


def parse_table_keywords(kinds: Sequence[Any], table: Any, keywords: Mapping[str, Any]) -> list[Any]:
    """Parse keywords as a command's flags. Returns the `InputArguments` for `table`, and then one of each kind."""
    from data_utils.formats.memory import as_source
    from data_utils.inputs import InputArguments

    tables = {name: keywords.get(name) for name in ("against_file", "verdicts_file") if name in keywords}
    sources = {name: as_source(data, name) for name, data in {**tables, "input_file": table}.items()}
    flags = read_flags((InputArguments, *kinds), as_words({**keywords, **sources}))
    vars(flags.values).update(sources)
    return [flags.build(kind) for kind in (InputArguments, *kinds)]

"""Read flags, `--config` files and keywords into dataclasses."""

import argparse
import difflib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, get_args, get_origin, get_type_hints

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from data_utils.formats.memory import as_source
from data_utils.inputs import InputArguments
from pairlab import runtime
from pairlab.errors import UsageError
from pairlab.help import METHOD_FLAGS, Methods, format_help
from pairlab.runs.files import check_writable

Kind = TypeVar("Kind")
Rest = Literal["words", "flags"] | None  # what a command takes beside its own flags

# As keywords, these also take data in memory.
TABLE_FLAGS = (
    "train_file",
    "validation_file",
    "test_file",
    "unlabelled_file",
    "input_file",
    "against_file",
    "verdicts_file",
)
KEYWORD_TYPES = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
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
    return json.dumps(value) if isinstance(value, dict) else str(value)


def as_words(settings: Mapping[str, Any]) -> list[str]:
    """Write settings as a command line. None is left out."""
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


def _refuse_unknown(name: str, known: Iterable[str]) -> NoReturn:
    close = difflib.get_close_matches(name, known, 1)
    advice = "See --help."
    if name in RENAMED:
        advice = RENAMED[name]
    elif close:
        advice = f"Did you mean {close[0]}?"
    raise UsageError(f"Unknown flag {name}. {advice}")


def _check_values(values: argparse.Namespace, methods: Methods | None) -> None:
    """Refuse an unknown method and an output folder that cannot be written, before any data is read."""
    for name in METHOD_FLAGS:
        chosen = getattr(values, name, None)
        if methods and chosen and chosen not in methods:
            raise UsageError(f"--{name}: invalid choice {chosen!r}. Choose from {', '.join(methods)}.")
    writes = os.environ.get("RANK", "0") == "0" and not getattr(values, "check_data", False)
    if writes and getattr(values, "output_dir", None):
        check_writable(Path(values.output_dir).expanduser())


def list_flags(kinds: Sequence[Any]) -> set[str]:
    """Name the flags that take several values."""
    return {action.dest for action in _make_parser(kinds, None)._actions if action.nargs == "+"}


def read_flags(
    kinds: Sequence[Any],
    argv: Sequence[str],
    description: str | None = None,
    methods: Methods | None = None,
    rest: Rest = None,
) -> Flags:
    """Parse a command line, or print the help and exit.

        flags = read_flags(FLAG_GROUPS, sys.argv[1:], __doc__, METHODS)
        data_args = flags.build(DataArguments)

    Args:
        kinds: The dataclasses whose fields are the flags.
        argv: The words of the command line.
        description: The start of the help: what the command does, and an example.
        methods: A training command's table of methods.
        rest: As in `parse_arguments`.
    """
    if "--help" in argv or "-h" in argv:
        print(format_help(kinds, description, methods))
        raise SystemExit(0)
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
            known = [flag for flag in parser._option_string_actions if "-" not in flag[2:]]
            _refuse_unknown(word.partition("=")[0], known)
    given = set()
    for word in words:
        action = parser._option_string_actions.get(word.partition("=")[0])
        if action:
            given.add(action.dest)
    _check_values(values, methods)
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


def _takes_list(hint: Any) -> bool:
    return any(get_origin(choice) is list for choice in (hint, *get_args(hint)))


def _plain(value: Any) -> Any:
    """Return a path, or a run that stands for its folder, as a string."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _typed_keyword(name: str, value: Any, hint: Any) -> Any:
    """Give a keyword the type of its flag. One value can stand for a list of one."""
    if name in TABLE_FLAGS:
        return as_source(value, name)
    if isinstance(value, Mapping) and _takes_list(hint):  # class weights, say
        value = [f"{key}={one}" for key, one in value.items()]
    elif isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        value = [_plain(one) for one in value]
        if not value and name != "report_to":
            raise UsageError(f"--{name} needs at least one value.")
    elif _takes_list(hint):
        value = [_plain(value)]
    elif isinstance(value, bool) and hint == str | None:  # the name of a class, say
        value = str(value)
    try:
        return TypeAdapter(hint, config=KEYWORD_TYPES).validate_python(_plain(value))
    except ValidationError as error:
        raise UsageError(f"--{name} cannot be {value!r}. {error.errors()[0]['msg']}.") from error


def read_keywords(kinds: Sequence[Any], keywords: Mapping[str, Any], methods: Methods | None = None) -> Flags:
    """Take keywords as the flags of the dataclasses `kinds`. One that is None counts as left out.

        flags = read_keywords([DataArguments], {"train_file": frame, "text_columns": "body"})
        data_args = flags.build(DataArguments)

    Args:
        kinds: The dataclasses whose fields are the flags.
        keywords: Values for some of them, and `config` for a file with more.
        methods: A training command's table of methods.
    """
    given = {name: value for name, value in keywords.items() if value is not None}
    if "config" in given:
        given = _read_config(os.fspath(given.pop("config"))) | given
    hints: dict[str, Any] = {}
    values = {}
    for kind in kinds:
        hints |= get_type_hints(kind)
        for field in fields(kind):
            if field.init:
                values[field.name] = field.default if field.default_factory is MISSING else field.default_factory()
    for name, value in given.items():
        if name not in values:
            _refuse_unknown(f"--{name}", [f"--{known}" for known in values])
        values[name] = _typed_keyword(name, value, hints[name])
    flags = Flags(argparse.Namespace(**values), set(given))
    _check_values(flags.values, methods)
    return flags


def parse_table_keywords(kinds: Sequence[Any], table: Any, keywords: Mapping[str, Any]) -> list[Any]:
    """Build the `InputArguments` for `table`, and then one of each of `kinds`, from keywords."""
    kinds = (InputArguments, *kinds)
    flags = read_keywords(kinds, {**keywords, "input_file": table})
    return [flags.build(kind) for kind in kinds]

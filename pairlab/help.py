"""Format `--help` from the dataclasses of flags and the tables of methods."""

import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, Protocol, get_args, get_origin, get_type_hints

WIDTH = 100
INDENT = 30  # of the text beside a flag
PLACEHOLDERS = {int: "N", float: "X", str: "TEXT"}
METHOD_FLAGS = ("model", "objective")  # they choose a row of the command's table of methods


class Method(Protocol):
    """What the help shows of a method. The tables themselves import torch, which not every command needs."""

    name: str
    summary: str
    defaults: Mapping[str, Any]
    flags: tuple[str, ...]
    max_length: int | None


Methods = Mapping[str, Method]


def _entry(term: str, text: str, indent: int = INDENT) -> str:
    """Set `text` beside `term`, or below it if the term is long."""
    margin = " " * indent
    wrapped = textwrap.fill(text, WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
    start = f"  {term}  "
    if len(start) > indent:
        return f"  {term}\n{wrapped}"
    return start + wrapped[len(start) :]


def _as_text(value: Any) -> str:
    """Write a value as it is typed on a command line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return " ".join(map(_as_text, value))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)


def _placeholder(field: Field[Any], hint: Any, methods: Sequence[Method]) -> str:
    """Show what follows a flag: its choices, or its type."""
    if type(None) in get_args(hint):
        hint = get_args(hint)[0]
    choices = [method.name for method in methods] if field.name in METHOD_FLAGS else field.metadata.get("choices")
    if get_origin(hint) is Literal:
        choices = get_args(hint)
    if choices:
        return "|".join(map(str, choices))
    if hint is bool:
        return "" if field.default is False else "[true|false]"
    more = ""
    if get_origin(hint) is list:
        hint = get_args(hint)[0]
        more = " ..."
    if re.search(r"_(files?|dir|path)$", field.name):
        return f"PATH{more}"
    return PLACEHOLDERS.get(hint, "TEXT") + more


def _default(field: Field[Any], methods: Sequence[Method]) -> str | None:
    """Word a flag's default: the usual one, and then that of each method that differs. A plain switch has none."""
    owners = [method for method in methods if field.name in method.flags] or methods
    values = {method.name: method.defaults.get(field.name, field.default) for method in owners}
    usual = next(iter(values.values()), field.default)
    if usual is None or usual is MISSING or field.default is False:
        return None
    parts = [_as_text(usual)]
    for name, value in values.items():
        if value != usual:
            parts.append(f"{_as_text(value)} for {name}")
    return "; ".join(parts)


def _group(kind: Any, methods: Sequence[Method]) -> str:
    """List the flags of one dataclass, under a title from its name: `PairModelArguments` gives "pair model"."""
    name = kind.__name__.removesuffix("Arguments").removesuffix("Settings")
    lines = [" ".join(re.findall(r"[A-Z][a-z]*", name)).lower() + ":"]
    hints = get_type_hints(kind)
    for field in fields(kind):
        text = field.metadata.get("help", "")
        default = _default(field, methods)
        if default is not None and "Default:" not in text:
            text += f" Default: {default}."
        lines.append(_entry(f"--{field.name} {_placeholder(field, hints[field.name], methods)}".strip(), text))
    return "\n".join(lines)


def _methods(methods: Sequence[Method]) -> str:
    """List the methods, each with the flags that not all of them take."""
    lines = ["methods (the first is the default):"]
    for method in methods:
        text = method.summary
        if method.max_length:
            text += f" Reads up to {method.max_length} tokens."
        own = [f"--{name}" for name in method.flags if not all(name in other.flags for other in methods)]
        if own:
            text += f" Takes {', '.join(own)}."
        lines.append(_entry(method.name, text, indent=14))
    return "\n".join(lines)


def format_help(kinds: Sequence[Any], description: str | None, methods: Methods | None) -> str:
    """Return a command's help: its description and example, its methods, and its own flags in groups."""
    rows = list((methods or {}).values())
    sections = [f"usage: {Path(sys.argv[0]).name} [--config FILE] [flags]"]
    if description:
        sections.append(description.strip())
    general = [
        "general:",
        _entry("--config FILE", "A YAML or JSON file of flags; those on the command line override it."),
    ]
    if rows:
        sections.append(_methods(rows))
        general.append(_entry("--help-all", "Also list the flags that come from transformers' TrainingArguments."))
    for kind in kinds:
        sections += [_group(group, rows) for group in getattr(kind, "help_groups", [kind])]
    sections.append("\n".join(general))
    return "\n\n".join(sections)

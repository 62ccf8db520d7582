"""A program written for release 0.1 keeps working. If this fails, mend the code, not the fixture.

A module, function or class that moves or is renamed gets an entry in its package's moved.py.
"""

import dataclasses
import importlib
import inspect
import json
import lzma
import pkgutil
from inspect import Parameter

import pytest

from tests.release import release

RELEASED = json.loads(lzma.decompress(release.INTERFACE_FILE.read_bytes()))
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@pytest.mark.parametrize("script", RELEASED["flags"])
def test_every_flag_is_parsed_as_it_was(stored, script):
    parser, _ = release.start(RELEASED["flags"][script]["command"])
    for words, value in RELEASED["flags"][script]["uses"]:
        assert release.parsed_value(parser, words) == value, words


@pytest.mark.parametrize("name", RELEASED["defaults"])
def test_every_default_is_what_it_was(stored, name):
    _, values = release.start(name)
    expected = RELEASED["defaults"][name]
    assert {flag: values.get(flag) for flag in expected} == expected


def broken_calls(function, released):
    """How a call that suited the `released` parameters could now fail or mean something else."""
    parameters = inspect.signature(function).parameters
    kinds = {parameter.kind for parameter in parameters.values()}
    positions = [name for name, parameter in parameters.items() if parameter.kind in POSITIONAL]
    problems = []
    for position, (name, kind_name, optional, default) in enumerate(released):
        kind = getattr(Parameter, kind_name)
        if kind in VARIADIC:
            if kind not in kinds:
                problems.append(f"no longer takes *{name}")
        elif name not in parameters:
            problems.append(f"no longer takes {name}")
        elif kind in POSITIONAL and positions[position : position + 1] != [name]:
            problems.append(f"{name} is no longer argument {position + 1}")
        elif optional and not release.has_default(parameters[name]):
            problems.append(f"{name} is now required")
        elif default is not None and release.plain_default(parameters[name]) != default:
            problems.append(f"{name} no longer defaults to {default}")
    known = {name for name, *_ in released}
    for name, parameter in parameters.items():
        if name not in known and parameter.kind not in VARIADIC and not release.has_default(parameter):
            problems.append(f"needs the new argument {name}")
    return problems


def broken_uses(thing, released):
    problems = []
    if "parameters" in released:
        problems += broken_calls(thing, released["parameters"])
    for name, parameters in released.get("methods", {}).items():
        if hasattr(thing, name):
            problems += [f"{name}() {problem}" for problem in broken_calls(getattr(thing, name), parameters)]
        else:
            problems.append(f"has no method {name}")
    fields = set()
    if dataclasses.is_dataclass(thing):
        fields = {field.name for field in dataclasses.fields(thing)}
    for name in released.get("fields", []):
        if name not in fields:
            problems.append(f"has no field {name}")
    for name in released.get("attributes", []):
        if not hasattr(thing, name) and name not in fields:
            problems.append(f"has no attribute {name}")
    for base in released.get("caught_as", []):
        if not issubclass(thing, pkgutil.resolve_name(base)):
            problems.append(f"is no longer caught as {base}")
    return problems


@pytest.mark.parametrize("path", RELEASED["modules"])
def test_every_function_and_class_can_be_used_as_before(path):
    module = importlib.import_module(path)
    problems = []
    for name, released in RELEASED["modules"][path].items():
        if hasattr(module, name):
            problems += [f"{name}: {problem}" for problem in broken_uses(getattr(module, name), released)]
        else:
            problems.append(f"{name} is gone")
    assert problems == []


@pytest.mark.parametrize(
    ("function", "problems"),
    [
        (lambda texts, size=32, device=None: None, []),
        (lambda texts: None, ["no longer takes size"]),
        (lambda texts, size: None, ["size is now required"]),
        (lambda texts, size=8: None, ["size no longer defaults to 32"]),
        (lambda texts, device=None, size=32: None, ["size is no longer argument 2"]),
        (lambda texts, size=32, *, device: None, ["needs the new argument device"]),
    ],
)
def test_a_changed_signature_is_noticed(function, problems):
    released = [["texts", "POSITIONAL_OR_KEYWORD", False, None], ["size", "POSITIONAL_OR_KEYWORD", True, "32"]]
    assert broken_calls(function, released) == problems

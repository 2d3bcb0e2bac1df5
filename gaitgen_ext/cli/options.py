"""How a command and its flags are declared, and how they become a parser.

A flag that was not given is not passed on, so every default is the Python function's. `--help` reads it from there.
"""

import argparse
import inspect
import math
import os
import re
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, Self

import gaitgen_ext
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.plugins import installed

Function = str | Callable[..., object]
"""A function, or its name in the package, such as "Run.mix", which is imported only when it is needed."""


class Flag:
    def __init__(self, usage: str, help: str, type: Callable[[str], Any] | None = None, **options: Any) -> None:
        """`usage` is "DATA" for a positional, "--out DIR" for a value or "--mesh" for a switch.

        The function gets it by that name, or by `dest`. `check` tests the value before anything slow is imported.
        The other `options` are argparse's. "--a|--b X" gives a flag two names.
        """
        self.check = options.pop("check", None)
        name, *values = usage.split()
        shape: dict[str, Any]
        if not name.startswith("--"):
            self.names, shape = [options.pop("dest", name.lower())], {"metavar": name, "type": type}
        else:
            self.names = name.split("|")
            metavar = tuple(values) if len(values) > 1 else "".join(values)
            shape = {"metavar": metavar, "type": type} if values else {"action": "store_true"}
        self.options = {"help": help, **shape, **options}

    def add_to(self, parser: Any) -> None:
        parser.add_argument(*self.names, **self.options).check = self.check


class OneOf:
    def __init__(self, *flags: Flag, required: bool = False) -> None:
        self.flags, self.required = flags, required

    def add_to(self, parser: Any) -> None:
        group = parser.add_mutually_exclusive_group(required=self.required)
        for flag in self.flags:
            flag.add_to(group)


class Command:
    def __init__(self, about: str, function: Function, *wrapped: Function) -> None:
        """`function` is called with the given flags as keywords. It may pass them on to the `wrapped` ones."""
        self.about, self.function, self.wrapped = about, function, wrapped
        self.flags: list[Flag | OneOf] = []

    def takes(self, *flags: Flag | OneOf) -> Self:
        self.flags += flags
        return self


class Parser(argparse.ArgumentParser):
    command: Command | None = None

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, argument_default=argparse.SUPPRESS)

    def add_commands(self, commands: Mapping[str, Any]) -> None:
        """Each entry is a `Command`, or the pair of a description and further commands."""
        choices: Any = self.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for name, entry in commands.items():
            about = entry.about if isinstance(entry, Command) else entry[0]
            parser = choices.add_parser(name, description=about, **({"help": about} if about else {}))
            if not isinstance(entry, Command):
                parser.add_commands(entry[1])
                continue
            parser.command, parser.prog = entry, name if name.endswith(".py") else parser.prog
            parser.set_defaults(parser=parser)
            for flag in entry.flags:
                flag.add_to(parser)

    def format_help(self) -> str:
        if self.command:
            known = defaults(*self.command.wrapped, self.command.function)
            for action in self._actions:
                if (value := known.get(action.dest)) not in (None, ()) and action.nargs != 0:
                    shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
                    action.help = f"{action.help} (default: {shown})"
        return super().format_help()

    def run(self, **given: Any) -> None:
        assert self.command
        for action in self._actions:
            if action.dest in given and (check := getattr(action, "check", None)):
                check(given[action.dest])
        if "overrides" in given:
            given["overrides"] = dict(given["overrides"])
        _resolve(self.command.function)(**given)


def _resolve(function: Function) -> Callable[..., object]:
    return attrgetter(function)(gaitgen_ext) if isinstance(function, str) else function


def defaults(*functions: Function) -> dict[str, Any]:
    parameters = (one for function in functions for one in inspect.signature(_resolve(function)).parameters.values())
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def is_dataset(path: str) -> None:
    if not os.path.lexists(path):
        raise GaitError(f"{path} is not a dataset: it does not exist. Make one with `gaitgen prepare`")


def is_run(path: str) -> None:
    if not os.path.lexists(path) and not path.startswith("hf://"):
        raise GaitError(f"{path} is not a run: it does not exist. Make one with `gaitgen train`")


def is_run_or_model(path: str) -> None:
    if path not in (point.name for point in installed("model")):
        is_run(path)


def _number(kind: type, wanted: str, accept: Callable[[float], bool]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if accept(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


positive_int = _number(int, "a whole number above 0", lambda value: value > 0)
positive_float = _number(float, "a number above 0", lambda value: 0 < value < math.inf)
finite_float = _number(float, "a finite number", math.isfinite)
fraction = _number(float, "at least 0 and below 1", lambda value: 0 <= value < 1)
seed = _number(int, "a whole number from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)


def setting(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    try:
        if equals:
            return key, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")


def shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N, such as 2/9")
    return int(match[1]), int(match[2])

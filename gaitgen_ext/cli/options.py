"""What the command modules share."""

import argparse
import math
import os
from collections.abc import Callable
from typing import Any, TypeAlias

from gaitgen_ext.core.errors import GaitError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_INPUTS = {
    ("a run", "train"): ("run", "init", "tokenizer"),
    ("a dataset", "prepare"): ("data", "healthy_data", "target", "against", "real", "synthetic"),
}


def add_command(
    commands: Commands, name: str, handler: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """Add a command whose help is its handler's docstring."""
    parser = commands.add_parser(name, help=handler.__doc__, description=handler.__doc__, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def check_inputs(arguments: argparse.Namespace) -> None:
    """A mistyped run or dataset is named at once, before the seconds that PyTorch takes to load."""
    for (kind, command), names in _INPUTS.items():
        for path in filter(None, map(vars(arguments).get, names)):
            if not os.path.lexists(path):
                raise GaitError(f"{path} is not {kind}: it does not exist. Make one with `gaitgen {command}`")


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
_seed = _number(int, "a whole number from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)


def _setting(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    try:
        if equals:
            return key, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")


def add_seed(parser: argparse.ArgumentParser, default: int | None = 0) -> None:
    parser.add_argument("--seed", type=_seed, default=default, metavar="S", help="random seed")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")


def add_settings(parser: argparse.ArgumentParser) -> None:
    explained = "change a config value, such as sampler.steps=5"
    parser.add_argument("--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help=explained)


def add_recipe(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that trains. `recipe` turns them into arguments of `train`."""
    parser.add_argument("--preset", metavar="NAME", help="paper, gpu, cpu, tiny or a YAML file (default: by machine)")
    parser.add_argument("--conditioner", metavar="NAME", help="clip, table or text (default: the preset's)")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=positive_float, metavar="M", help="time for all stages of a run together")
    budget.add_argument("--steps", type=positive_int, metavar="N", help="steps per stage")
    add_settings(parser)
    add_device(parser)


def recipe(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("preset", "conditioner", "minutes", "steps", "device")
    return {**{name: getattr(arguments, name) for name in names}, "overrides": dict(arguments.set)}

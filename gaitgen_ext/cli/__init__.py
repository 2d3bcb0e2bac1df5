"""The `gaitgen` command: it parses, calls the Python API and prints.

Each module here adds its commands through `register`. Heavy imports stay inside the handlers, so that help and
mistakes in arguments answer at once.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from gaitgen_ext.core.errors import GaitError

_GROUPS = (
    "demo",
    "prepare",
    "train",
    "generate",
    "measure",
    "evaluate",
    "protocols",
    "export",
    "view",
    "study",
    "host",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gaitgen", description="Generate walks with a requested pathology.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in _GROUPS:
        import_module(f"{__name__}.{group}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    log, handler = logging.getLogger("gaitgen_ext"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        arguments.handler(arguments)
    except (GaitError, OSError) as error:
        print(f"gaitgen: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(f"gaitgen: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
    return 0

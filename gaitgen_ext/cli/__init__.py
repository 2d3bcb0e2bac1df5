"""The `gaitgen` command: it parses, calls the Python API and prints.

commands.py lists the commands. Nothing heavy is imported before one runs, so mistakes in arguments answer at once.
"""

import logging
import os
import sys
from collections.abc import Sequence

from gaitgen_ext.cli.commands import COMMANDS
from gaitgen_ext.cli.options import Parser
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.package import version


class _Printer(logging.Handler):
    """Prints above any progress bar. Work goes on when the reader of a pipe has left."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        try:
            tqdm.write(self.format(record))
            sys.stdout.flush()
        except BrokenPipeError:
            _stop_printing()
        except (OSError, ValueError):
            self.handleError(record)


def _stop_printing() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="gaitgen", description="Generate walks with a requested pathology.")
    parser.add_argument("--version", action="version", version=f"gaitgen {version()}")
    parser.add_commands(COMMANDS)
    given = vars(parser.parse_args(argv))
    log, handler = logging.getLogger("gaitgen_ext"), _Printer()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        given.pop("parser").run(**given)
        sys.stdout.flush()
    except BrokenPipeError:
        _stop_printing()
        return 141
    except (GaitError, OSError, MemoryError) as error:
        print(f"gaitgen: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        # PyTorch's errors for memory, on a GPU and on the CPU
        if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
            raise
        print("gaitgen: error: out of memory. Use a smaller batch, model or request", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(f"gaitgen: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
    return 0

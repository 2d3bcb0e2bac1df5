"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from gaitgen_ext.core.package import how_to_install


class GaitError(ValueError):
    """Bad input or an impossible request. The message names the file and the cause; the CLI prints it alone."""


def unknown(kind: str, name: object, known: Iterable[str], part: object = None) -> GaitError:
    """The error for a name, or its last `part`, that is not among the known ones. The nearest is the hint."""
    names = list(known)
    nearest = get_close_matches(str(part or name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return GaitError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}")


def require(module: str, extra: str, alternative: str = "") -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        message = f"{module} is needed here ({error}). {how_to_install(extra)}"
        raise GaitError(f"{message}. {alternative}" if alternative else message) from error

"""Models, conditioners and readers are found through entry points, built-in and outside ones alike."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from gaitgen_ext.core.errors import GaitError, unknown


def installed(kind: str) -> list[EntryPoint]:
    """The entry points of the group `gaitgen_ext.<kind>s`, by name. Nothing is imported."""
    return sorted(entry_points(group=f"gaitgen_ext.{kind}s"), key=lambda point: point.name)


def load_plugin(kind: str, name: str) -> Any:
    """Import the one plug-in called `name`. Two packages that claim a name are an error, not a silent choice."""
    point = _find(kind, name, tuple(sys.path))
    try:
        return point.load()
    except (ImportError, AttributeError) as error:
        raise GaitError(f"the {kind} {name!r} ({point.value}) cannot be loaded: {error}") from error


@cache
def _find(kind: str, name: str, search_path: tuple[str, ...]) -> EntryPoint:
    """A search reads every installed package's metadata, so its result is kept while the `search_path` stays."""
    points = installed(kind)
    claims = {point.value: point for point in points if point.name == name}
    if not claims:
        raise unknown(kind, name, (point.name for point in points))
    if len(claims) > 1:
        raise GaitError(f"the {kind} {name!r} is registered twice, by {' and '.join(claims)}. Uninstall or rename one")
    return claims.popitem()[1]

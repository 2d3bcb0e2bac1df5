"""What the installer recorded about this package."""

from importlib import metadata

_NAME = "gaitgen-ext"


def version() -> str:
    try:
        return metadata.version(_NAME)
    except metadata.PackageNotFoundError:
        return "(not installed)"


def how_to_install(extra: str) -> str:
    """A sentence that names the extra's own packages, so it holds for a checkout, a wheel and a git URL alike."""
    try:
        lines = [line.partition(";") for line in metadata.requires(_NAME) or []]
    except metadata.PackageNotFoundError:
        lines = []
    wanted = [f'"{package.strip()}"' for package, _, marker in lines if marker.strip() == f'extra == "{extra}"']
    if not wanted:
        return f'In the {_NAME} checkout, run: pip install ".[{extra}]"'
    return f'For the extra "{_NAME}[{extra}]", run: pip install {" ".join(wanted)}'

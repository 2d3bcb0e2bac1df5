"""`patch`: a few lines at the top of MoMask's scripts that hand over to us when `--model` is given."""

import codecs
import hashlib
import logging
import re
import shutil
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, replacing
from gaitgen_ext.core.settings import read_mapping

log = logging.getLogger(__name__)

PATCHES = Path(str(files("gaitgen_ext.patches"))) / "momask"
_INSERTED = re.compile(rb"# >>> gaitgen-ext.*?\n# <<< gaitgen-ext\r?\n", re.DOTALL)


def patch(checkout: PathLike, undo: bool = False) -> list[Path]:
    """Patch a MoMask checkout, or take the patch out again. Returns the scripts that changed.

    All scripts are checked before any is written. `undo` keeps whatever else has been edited since.
    """
    changes = {}
    for name, checksum in read_mapping(PATCHES / "scripts.yaml").items():
        script = Path(checkout) / name
        if not script.is_file():
            raise GaitError(f"{checkout} is not a MoMask checkout: it has no {name}. Nothing was changed")
        before = script.read_bytes()
        original = _INSERTED.sub(b"", before)
        after = original if undo else _with_header(script, original, checksum if original == before else None)
        if after != before:
            changes[script] = after
    with ExitStack() as stack:
        for script, content in changes.items():
            scratch = stack.enter_context(replacing(script))
            scratch.write_bytes(content)
            shutil.copymode(script, scratch)
    if changes:
        log.info("%s %s", "restored" if undo else "patched", ", ".join(script.name for script in changes))
    else:
        log.info("%s is %s patched; nothing was changed", checkout, "not" if undo else "already")
    return list(changes)


def _with_header(script: Path, original: bytes, checksum: str | None) -> bytes:
    """A script that was patched before has been checked then, and comes with no `checksum`."""
    code = original.removeprefix(codecs.BOM_UTF8)
    if checksum and hashlib.sha256(code.replace(b"\r\n", b"\n")).hexdigest() != checksum:
        raise GaitError(
            f"{script} is not the script of MoMask's commit 94a6636, which is the one that the patch knows."
            " Nothing was changed. Patch a clean checkout, and then bring your edits over"
        )
    header = (PATCHES / "header.txt").read_text(encoding="utf-8").format(script=script.name)
    line_end = "\r\n" if b"\r\n" in code else "\n"
    return original.removesuffix(code) + header.replace("\n", line_end).encode() + code

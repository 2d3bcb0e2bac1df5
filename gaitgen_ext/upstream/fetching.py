"""`fetch`: MoMask's published HumanML3D weights."""

import hashlib
import logging
import os
import zipfile
from pathlib import Path, PurePosixPath

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.output import PathLike, check_writable
from gaitgen_ext.core.scratch import scratch_in
from gaitgen_ext.formats.files import cause

log = logging.getLogger(__name__)

PUBLISHED = "https://drive.google.com/uc?id=1vXS7SHJBgWPt59wupQ5UUzhFObrnGkQ0"
"""humanml3d_models.zip. Its authors publish no checksum."""
DEFAULT_FOLDER = "checkpoints/t2m"
ARCHIVE_BYTES = 4 * limits.FILE_BYTES
"""Packed, and again unpacked."""
_MEMBERS = 10_000


def fetch(out: PathLike = DEFAULT_FOLDER, source: PathLike = PUBLISHED, sha256: str | None = None) -> list[Path]:
    """Unpack the checkpoint folders of a zip archive into `out`, and return those that are new.

    `source` is an address or a file. A folder that `out` already has is left as it is.
    """
    out = Path(out)
    check_writable(out)
    out.mkdir(parents=True, exist_ok=True)
    with scratch_in(out) as scratch:
        scratch.mkdir()
        archive = _download(str(source), scratch) if "://" in str(source) else Path(source)
        _verify(archive, source, sha256)
        unpacked = scratch / "unpacked"
        try:
            _unpack(archive, unpacked)
        except Exception as error:
            raise GaitError(f"{source}: {cause(error)}. Nothing was unpacked") from error
        folders = sorted({options.parent for options in unpacked.glob("*/**/opt.txt")})
        if not folders:
            raise GaitError(f"{source} holds no checkpoint folder, which would have an opt.txt")
        # Their neighbours come too: MoMask's gen_t2m.py loads length_estimator/, which has no opt.txt.
        neighbours = {one for folder in folders for one in folder.parent.glob("[!._]*") if one.is_dir()}
        folders += sorted(one for one in neighbours if not any(one.rglob("opt.txt")))
        added = []
        for folder in folders:
            if os.path.lexists(target := out / folder.name):
                log.info("%s already exists and is left as it is", target)
            else:
                added.append(folder.rename(target))
                log.info("unpacked %s", target)
    return added


def _download(address: str, folder: Path) -> Path:
    gdown, archive = require("gdown", "fetch"), folder / "download.zip"

    def check_size(received: int, total: int | None) -> None:
        limits.check(max(received, total or 0), ARCHIVE_BYTES, "bytes to download")

    try:
        gdown.download(address, str(archive), use_cookies=False, progress=check_size, timeout=60)
        if not zipfile.is_zipfile(archive):
            raise GaitError("what came is no zip archive. Google Drive sends a web page when a file is over its quota")
    except (gdown.DownloadError, GaitError, OSError) as error:
        raise GaitError(
            f"{address} could not be downloaded: {' '.join(str(error).split()).rstrip('.')}. Download it by hand in a"
            " browser, and run: gaitgen fetch --source FILE"
        ) from error
    return archive


def _verify(archive: Path, source: PathLike, expected: str | None) -> None:
    limits.check(archive.stat().st_size, ARCHIVE_BYTES, f"bytes in {source}")
    with archive.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if expected is not None and expected.strip().lower() != found:
        raise GaitError(f"{source} has the SHA-256 {found}, not {expected}. Nothing was unpacked")
    log.info("SHA-256 %s (%s)", found, "as expected" if expected else "not verified: none was given")


def _unpack(archive: Path, folder: Path) -> None:
    """`zipfile` makes no links, and stops a member at the size that it states."""
    with zipfile.ZipFile(archive) as packed:
        members = packed.infolist()
        limits.check(len(members), _MEMBERS, "files in the archive")
        limits.check(sum(member.file_size for member in members), ARCHIVE_BYTES, "bytes once unpacked")
        for member in members:
            path = PurePosixPath(member.filename.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise GaitError(f"its file {member.filename!r} points outside the folder")
        packed.extractall(folder)

"""CARE-PD's cohort pickles, feature archives and folds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.formats import smpl_sources
from gaitgen_ext.formats.files import Archive, open_content, reading
from gaitgen_ext.formats.recording import Recording, Refusal, attempt, numbers
from gaitgen_ext.motion.features import WIDTH

MIRROR = "it is a mirror image; training makes its own where the label set allows them"
_ARCHIVE_KEY = re.compile(r"(?P<name>(?P<subject>.+?)__.+?)(_down(?P<phase>\d+))?(?P<mirror>_M)?", re.DOTALL)
_FEATURE_FPS = {"PD-GaM": 25, "KUL-DT-T": 100 / 3} | dict.fromkeys(
    ("3DGait", "T-SDU-PD", "BMCLab", "DNE", "E-LC", "T-LTC", "T-SDU"), 30
)


class CohortRecording(Recording):
    """A take from a CARE-PD cohort. Its label is a UPDRS-gait score, and its participant's id is the cohort's own."""


def cohort_of(path: Path) -> str | None:
    """The cohort that a pickle, a folds file or an archive's folder is named after."""
    for name in (path.stem, path.absolute().parent.name):
        for cohort in sorted(_FEATURE_FPS, key=len, reverse=True):
            if re.search(rf"(?<![a-z]){cohort.replace('-', '[-_]?')}(?![a-z])", name, re.IGNORECASE):
                return cohort
    return None


def is_cohort(content: Mapping[Any, Any]) -> bool:
    return any(
        isinstance(walks, Mapping) and any(map(smpl_sources.holds_smpl, walks.values())) for walks in content.values()
    )


def scores(content: Mapping[Any, Any]) -> Iterator[tuple[str, str, str | None, Any]]:
    """The name, subject, UPDRS-gait score and record of each walk in a cohort."""
    for subject, walks in content.items():
        for walk, record in walks.items():
            score = record.get("UPDRS_GAIT")
            scored = score is not None and score == score  # NaN is no score either
            yield f"{subject}__{walk}", str(subject), f"{float(score):g}" if scored else None, record


def read_cohort(content: Mapping[Any, Any]) -> Iterator[Recording | Refusal]:
    for name, subject, score, record in scores(content):
        take = attempt(name, smpl_sources.recording, record)
        if isinstance(take, Recording):
            take = replace(CohortRecording(**vars(take)), participant=subject, label=score)
        yield take


def is_archive(content: Mapping[Any, Any]) -> bool:
    return isinstance(content, Archive) and bool(content) and all(map(_ARCHIVE_KEY.fullmatch, content))


def read_archive(content: Mapping[str, Any], path: Path) -> Iterator[Recording | Refusal]:
    """One take for each walk. The archive's folder names the cohort, and with it the rate."""
    fps = _FEATURE_FPS.get(cohort_of(path) or "")

    def features(key: str, subject: str) -> Recording:
        array = numbers(content[key], key)
        array = numbers(array[0], key) if array.ndim == 3 else array
        if array.shape[1:] != (WIDTH,):
            raise GaitError(f"its shape is {array.shape}, not (frames, {WIDTH})")
        return CohortRecording(array, fps=fps, hip_order="corrected", participant=subject)

    taken = set()
    for key in filter(None, map(_ARCHIVE_KEY.fullmatch, sorted(content))):
        if key["mirror"]:
            yield Refusal(key[0], MIRROR)
        elif key["name"] in taken:
            yield Refusal(key[0], "it is another phase of a downsampled walk, and so a near copy")
        else:
            taken.add(key["name"])
            yield attempt(key["name"], features, key[0], key["subject"])


def is_folds(content: object) -> bool:
    return isinstance(content, Mapping) and all(
        isinstance(fold, Mapping) and "train" in fold and "eval" in fold for fold in content.values()
    )


def read_fold(path: Path, fold: int | None) -> dict[str, str]:
    """The split of each subject in one fold, by default the first. "eval" is our test set."""
    with reading(path), open_content(path) as content:
        if not content or not is_folds(content):
            raise GaitError('it does not hold folds: {fold: {"train": [subjects], "eval": [subjects]}}')
        folds = {str(number): sides for number, sides in content.items()}
        if fold is not None and str(fold) not in folds:
            raise unknown("fold", fold, folds)
        sides = next(iter(folds.values())) if fold is None else folds[str(fold)]
        train, test = ({str(subject) for subject in sides[side]} for side in ("train", "eval"))
        if train & test:
            raise GaitError(f"participant {min(train & test)!r} is in both train and eval")
        return dict.fromkeys(train, "train") | dict.fromkeys(test, "test")

"""What a folder of ready features says about its files: our own datasets, PD-GaM's release, and HumanML3D's layout."""

from dataclasses import replace
from pathlib import Path

from gaitgen_ext.data.dataset import SPLITS, load_dataset
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.formats.care_pd import MIRROR
from gaitgen_ext.formats.files import reading
from gaitgen_ext.formats.recording import HUMANML3D_FPS, Recording, Refusal

FEATURES, JOINTS = "new_joint_vecs", "new_joints"
PD_GAM_WALKS, PD_GAM_WITH_MIXES = "representation_HML3D", "Mix_Match_DB"
"""The release reads one of these two folders. Each holds all of the real walks."""
_PD_GAM_FPS = 25


class Layout:
    """The folder that holds `new_joint_vecs/` or `new_joints/`."""

    def __init__(self, root: Path) -> None:
        self.dataset = load_dataset(root) if (root / "dataset.json").is_file() else None
        self._records = {record.name: record for record in self.dataset.records} if self.dataset is not None else {}
        self._splits = {name: split for split in SPLITS for name in _lines(root / f"{split}.txt")}
        self._scores: dict[str, str] = {}
        for table in (root.parent / "Annotations" / "Gait" / f"{split}.csv" for split in SPLITS):
            rows = (line.replace('"', "").split(",") for line in _lines(table))
            self._scores |= {row[0].strip(): row[2].strip() for row in rows if len(row) > 2}
        self._lists_all = "train" in self._splits.values()
        self.labels = (
            self.dataset.labels if self.dataset is not None else LabelSet.load("updrs") if self._scores else None
        )

    def describe(self, take: Recording, path: Path) -> Recording | Refusal:
        """The take in `path`, with all that the folder knows of it."""
        name = path.stem
        if self.dataset is not None:
            if not (record := self._records.get(name)):
                return Refusal("", "it is not in its dataset's labels.csv")
            return replace(
                take,
                fps=self.dataset.fps,
                hip_order=self.dataset.hip_order,
                label=record.label if record.score is None else repr(record.score),
                participant=record.participant,
                split=record.split,
                details={
                    "synthetic": record.synthetic,
                    "scale": record.scale,
                    "notes": record.notes,
                    "made_from": record.made_from,
                    "unseen": record.unseen,
                    "columns": record.columns,
                },
            )
        originals = {name.removesuffix("_M"), name.removeprefix("M") if name[1:].isdigit() else name} - {name}
        if any(path.with_stem(original).is_file() for original in originals if original):
            return Refusal("", MIRROR)
        if self._lists_all and name not in self._splits:
            return Refusal("", "it is in none of its folder's train.txt, val.txt and test.txt")
        take = replace(take, split=self._splits.get(name), usual_fps=HUMANML3D_FPS)
        if not self._scores:
            return take
        if "mixmatch" in name:
            return replace(take, fps=_PD_GAM_FPS, label="3", split="train", details={"synthetic": True})
        visit = name.partition("_")[0]
        return replace(take, fps=_PD_GAM_FPS, label=self._scores.get(f"{visit[4:]}_{visit[:3]}"), participant=visit[:3])


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with reading(path):
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]

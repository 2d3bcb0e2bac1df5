"""Write tests/fixtures/format-<dataset>-<run>[-WORD].tar.xz: a simulated dataset, a run, and what the run makes of it.

Run it when a format version rises, or with a WORD when the default recipe stores other tensors. Keep the older
archives: the tests open them all.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import gaitgen_ext as gg
from gaitgen_ext.data import dataset
from gaitgen_ext.data.simulator import Take
from gaitgen_ext.runs import store


def coarsen(weights: Path) -> None:
    """Leave the networks' large matrices only their signs, so that the archive is small.

    The templates stay, or the run would no longer make a body that walks.
    """
    tensors = {
        name: tensor.sign() * tensor.abs().mean() if tensor.numel() > 1000 and ".templates." not in name else tensor
        for name, tensor in store.read_tensors(weights).items()
    }
    store.write_tensors(weights, tensors, store.read_notes(weights))


def fill(root: Path) -> None:
    walks = [
        Take(frames=32, phase=number / 3).walk(severity, f"simulated{number}", participant=person, split=split)
        for number, (severity, person, split) in enumerate(
            [(0, "sim1", "train"), (2, "sim1", "train"), (2, "sim2", "test")]
        )
    ]
    data = gg.write_dataset(root / "data", walks, gg.LabelSet.load("updrs").subset("02"), source="simulated")
    gg.train(data, root / "run", preset="tiny", steps=20, overrides={"precision": "fp32"}, device="cpu")
    coarsen(root / "run" / "model.safetensors")
    run = gg.load(root / "run", "cpu")
    np.savez(
        root / "out.npz", mixed=run.mix(data[0], data[2]).joints, generated=run.generate("2", seconds=1.2)[0].joints
    )


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    name = "-".join([f"format-{dataset.FORMAT_VERSION}-{store.FORMAT_VERSION}", *sys.argv[1:]]) + ".tar.xz"
    archive = Path(__file__).parents[1] / "tests" / "fixtures" / name
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        with tarfile.open(archive, "x:xz") as packed:
            packed.add(scratch, ".", filter=without_owner)
    print(f"wrote {archive}, {archive.stat().st_size:,} bytes")

import shutil

import pytest
from safetensors.numpy import load_file

import gaitgen_ext as gg


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Three simulated people with one short walk per score, so that a training starts in a moment."""
    return gg.simulate_dataset(tmp_path_factory.mktemp("small") / "data", 3, 1, cohort=gg.Cohort(seconds=(2, 2.2)))


@pytest.fixture
def command(small):
    """The arguments of a tiny training. It is on the CPU, where results repeat bit for bit."""
    return lambda out, *more: [
        "train",
        "--data",
        small.root,
        "--out",
        out,
        "--preset",
        "tiny",
        "--device",
        "cpu",
        *more,
    ]


@pytest.fixture
def weights():
    """The bytes of each tensor of a run."""
    return lambda run: {name: array.tobytes() for name, array in load_file(run / "model.safetensors").items()}


@pytest.fixture
def copied_run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "copied")

import os
from pathlib import Path

import pytest
from filelock import FileLock

from gaitgen_ext.cli import main


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which may not be shipped."""
    if not os.environ.get("GAITGEN_TEST_DATA"):
        pytest.skip("GAITGEN_TEST_DATA does not name a folder of real recordings")
    return Path(os.environ["GAITGEN_TEST_DATA"])


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """A small simulated dataset with UPDRS labels and all three splits. Do not change its files."""
    from gaitgen_ext.data.simulator import simulate_dataset

    return simulate_dataset(tmp_path_factory.mktemp("cohort") / "data", people=6, walks_per_class=2, seed=0)


@pytest.fixture(scope="session")
def tiny_run(cohort, tmp_path_factory):
    """The folder of a gaitgen-plus run trained for a few steps on `cohort`. Do not change its files."""
    import gaitgen_ext as gg

    folder = tmp_path_factory.mktemp("tiny") / "run"
    gg.train(cohort, folder, model="gaitgen-plus", preset="tiny")
    return folder


@pytest.fixture(scope="session")
def walker_data(tmp_path_factory):
    """Eight simulated people, with limps and freezes, in a folder that parallel workers share. Do not change it."""
    from gaitgen_ext.data.dataset import load_dataset
    from gaitgen_ext.data.simulator import Cohort, simulate_dataset

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "walker" / "data"
    with FileLock(folder.with_suffix(".lock")):
        return load_dataset(folder) if folder.exists() else simulate_dataset(folder, 8, 2, cohort=Cohort(freezes=0.6))


@pytest.fixture(scope="session")
def walker_folder(walker_data):
    """A gaitgen-plus run on `walker_data`, trained just long enough to walk. Do not change its files."""
    import gaitgen_ext as gg

    trunk = {"width": 48, "layers": 1, "feed_forward": 96, "dropout": 0}
    steps = {"tokenizer": 800, "mask": 400, "residual": 150}
    sizes = {
        "tokenizer": {"width": 48, "dilations": [1], "layers": 6, "codes": 32, "code_dim": 12, "pathology_codes": 64},
        "drawn_layers": 3,
        "mask": trunk,
        "residual": trunk,
        "precision": "fp32",
        "stages": {name: {"steps": count, "batch": 16, "lr": 5e-3, "warmup": 50} for name, count in steps.items()},
    }
    folder = walker_data.root.with_name("run")
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            gg.train(walker_data, folder, preset="cpu", overrides=sizes, device="cpu")
    return folder


@pytest.fixture
def cli(capsys):
    """Run `gaitgen` in this process. Returns the exit status and everything that it printed."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def refused(cli):
    """Run a command that must fail with one line, and return that line."""

    def run(*arguments):
        status, printed = cli(*arguments)
        assert status in (1, 2) and "Traceback" not in printed and printed.count("error:") == 1, printed
        assert "error:" in printed.splitlines()[-1], printed
        return printed.splitlines()[-1]

    return run

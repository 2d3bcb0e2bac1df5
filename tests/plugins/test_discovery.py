import sys

import numpy as np
import pytest

import gaitgen_ext as gg

READER = """
import json

import numpy as np

from gaitgen_ext import Reader, Recording


def read(path):
    content = json.loads(path.read_text())
    yield Recording(np.array(content["joints"]), fps=content["rate"], label=content["grade"])


READER = Reader((".lab",), read)
"""


@pytest.fixture
def train(cli, cohort, tmp_path):
    common = "--preset", "tiny", "--steps", 1, "--data", cohort.root, "--out", tmp_path / "run"
    return lambda model: cli("train", "--model", model, *common)


def test_listing_imports_nothing(install, cli):
    install("outside", {"gaitgen_ext.models": {"mine": "outside:Mine"}})
    status, text = cli("models")
    assert status == 0 and all(name in text for name in ("gaitgen", "momask", "mmm", "outside:Mine", "clip", "c3d"))
    assert "outside" not in sys.modules


def test_a_plug_in_cannot_replace_a_built_in(install, train, tmp_path):
    install("outside", {"gaitgen_ext.models": {"momask": "outside:Mine"}})
    status, text = train("momask")
    assert status == 1 and "registered twice" in text and "outside:Mine" in text
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [("import absent_library", "absent_library"), ("", "no attribute 'Mine'"), ("Mine = dict", "not a subclass")],
)
def test_a_broken_model_is_named_and_stops_no_other(install, train, code, cause):
    install("outside", {"gaitgen_ext.models": {"mine": "outside:Mine"}}, code)
    status, text = train("mine")
    assert status == 1 and "'mine'" in text and cause in text
    assert train("mmm")[0] == 0


def test_an_unknown_model_gets_a_hint(train):
    status, text = train("momsk")
    assert status == 1 and "Did you mean 'momask'" in text


def test_a_reader_from_outside(install, cohort, tmp_path):
    install("outside", {"gaitgen_ext.readers": {"lab": "outside:READER"}}, READER)
    source = cohort[0]
    (tmp_path / "take.lab").write_text(f'{{"rate": 25, "grade": "2", "joints": {source.joints.tolist()}}}')
    (walk,) = gg.prepare(tmp_path / "take.lab", tmp_path / "data")
    assert (walk.name, walk.fps, walk.label) == ("take", 25, "2")
    np.testing.assert_allclose(walk.joints[..., 1], source.joints[:-1, :, 1], atol=0.02)

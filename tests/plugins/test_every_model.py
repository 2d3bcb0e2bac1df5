import shutil

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.core.plugins import installed


@pytest.mark.parametrize("model", sorted({"gaussian", *(point.name for point in installed("model"))}))
def test_train_save_load_generate(model, example, cohort, tmp_path):
    trained = gg.train(cohort, tmp_path / "run", model, "tiny")
    loaded = gg.load(shutil.move(tmp_path / "run", tmp_path / "moved"))
    assert loaded.name == model

    walks = loaded.generate("2", count=2, seconds=1.7, seed=1)
    for walk, before in zip(walks, trained.generate("2", count=2, seconds=1.7, seed=1), strict=True):
        np.testing.assert_array_equal(walk.features, before.features)
        assert walk.joints.shape == (round(1.7 * cohort.fps), 22, 3) and np.isfinite(walk.joints).all()
        assert (walk.label, walk.fps, walk.synthetic) == ("2", cohort.fps, True)
    assert not np.array_equal(walks[0].features, walks[1].features)

    a, b = cohort[0], cohort[-1]
    assert loaded.decode(loaded.encode(a)).features.shape == a.features.shape
    if loaded.can_mix:
        assert loaded.mix(a, b).label == b.label
    else:
        with pytest.raises(gg.GaitError, match="single latent stream"):
            loaded.mix(a, b)


def test_the_example_learns_and_is_scored_like_the_others(example, cohort, tmp_path):
    reference, fast = gg.Reference(cohort), {"stages.autoencoder.lr": 0.01, "stages.prior.steps": 1}
    runs = [gg.train(cohort, tmp_path / str(n), "gaussian", "tiny", steps=n, overrides=fast) for n in (1, 200)]
    before, after = (gg.score_tokenizer(run, reference)["mpjpe"].value for run in runs)
    assert after < 0.8 * before
    assert np.isfinite(gg.score_generation(runs[1], reference, repeats=1, walks=8)["ave"].value)

"""The clock as a setting of any token model, starting from a run on it or off it, and `drawn_layers`."""

import numpy as np
import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Take


@pytest.fixture(scope="module")
def few(cohort):
    return cohort.split("train")[:8]


@pytest.mark.parametrize("model", ["momask", "mmm", "gaitgen"])
def test_any_token_model_trains_on_the_clock(model, few, tmp_path):
    settings = {"clock": True, "tokenizer.geodesic_weight": 0}
    gg.train(few, tmp_path, model, "tiny", overrides=settings, device="cpu")
    run, walk = gg.load(tmp_path, "cpu"), Take(frames=150).walk(1)
    assert len(run.encode(walk).motion) == pytest.approx(8 * 6 * 110 / 120, abs=1.5)  # eight tokens a stride
    made = [*run.generate(2, seconds=6), run.decode(run.encode(walk)), run.regenerate(walk, 50, 80)]
    for one in made + ([run.mix(walk, few[-1]), run.relabel(walk, 3)] if run.can_mix else []):
        assert one.joints.shape == (150, 22, 3) and np.isfinite(one.joints).all()


def test_the_geodesic_loss_is_refused_on_the_clock(cohort, refused, tmp_path):
    line = ["train", "--data", cohort.root, "--out", tmp_path, "--preset", "tiny"]
    said = refused(*line, "--model", "gaitgen", "--set", "clock=true")
    assert "clock" in said and "tokenizer.geodesic_weight=0" in said


def test_the_clock_of_a_trained_run_cannot_be_switched(tiny_run, refused, tmp_path):
    said = refused("generate", tiny_run, "--label", 1, "--set", "clock=false", "--out", tmp_path / "out")
    assert "does not fit the config" in said


@pytest.mark.parametrize("first", [False, True], ids=["onto the clock", "off the clock"])
def test_a_run_starts_from_one_on_the_other_timeline(first, few, tmp_path):
    source = gg.train(few, tmp_path / "source", "momask", "tiny", overrides={"clock": first})
    run = gg.train(few, tmp_path / "run", "momask", "tiny", overrides={"clock": not first}, init=source)
    assert bool(run.info.clock) != first and np.isfinite(gg.load(tmp_path / "run").generate(1)[0].joints).all()
    taken = gg.train(few, tmp_path / "taken", "momask", "tiny", overrides={"clock": not first}, tokenizer=source)
    np.testing.assert_array_equal(taken.encode(few[0]).motion, source.encode(few[0]).motion)


def test_a_run_starts_from_one_with_other_classes(tiny_run, tmp_path):
    data = gg.simulate_dataset(tmp_path / "data", 3, 1, cohort=gg.Cohort(name="new", classes=(0, 2), cadence=70))
    run = gg.train(data, tmp_path / "run", preset="tiny", init=tiny_run)
    assert run.info.clock.mean == gg.load(tiny_run).info.clock.mean
    assert run.info.clock.quick_stride == pytest.approx([120 / 70, 120 / 77], rel=0.15)
    assert len(run.generate(2)[0].features) == 100


@pytest.mark.parametrize("drawn", [1, 2, 3])
def test_only_the_drawn_layers_are_generated_and_all_are_encoded(drawn, few, tmp_path):
    run = gg.train(few, tmp_path, preset="tiny", overrides={"drawn_layers": drawn}, device="cpu")
    model, rng = run.model, np.random.default_rng(0)
    assert ("residual" in run.finished) == (drawn > 1)
    assert (run.encode(few[0]).tokens["motion"] >= 0).all(axis=0).tolist() == [True] * 3
    (tokens,) = model.fill(np.eye(4, dtype=np.float32)[:1], [model.tokenizer.blank(10, rng)], [rng])
    for name, quantizer in model.tokenizer.quantizers.items():
        ids = torch.from_numpy(tokens[name])
        assert (ids[:, :drawn] >= 0).all() and (ids[:, drawn:] < 0).all()
        wanted = sum(quantizer.codes[layer, ids[:, layer]] for layer in range(drawn))
        torch.testing.assert_close(quantizer.lookup(ids[None])[0], wanted)

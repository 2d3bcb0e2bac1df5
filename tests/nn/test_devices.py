"""What a GPU needs of a training step, checked on a CPU that takes a GPU's branches."""

import logging
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gaitgen_ext as gg
from gaitgen_ext.models.registry import build_model, load_config
from gaitgen_ext.nn import hardware
from gaitgen_ext.training.inputs import gather
from gaitgen_ext.training.stepper import Stepper

aten = torch.ops.aten
READ_BACK = {aten._linalg_check_errors, aten._linalg_eigh, aten._linalg_svd, aten.linalg_eig, aten.linalg_matrix_exp}
"""These read a status or a norm from the device, which PyTorch's tags do not say."""
SMALL = {"width": 16, "layers": 1, "heads": 2, "feed_forward": 16}
SHRUNK = {
    "conditioner": {"name": "table", "dim": 8, "words": 2},
    "tokenizer": {"width": 8, "codes": 8, "code_dim": 8, "window": 16},
    "mask": SMALL,
    "residual": SMALL,
    "precision": "fp32",
}


class Operators(TorchDispatchMode):
    """Sees the backward pass and the insides of composite functions too."""

    def __init__(self, faults):
        super().__init__()
        self.faults = faults

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in (aten.index, aten.index_put, aten.index_put_):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            waits = func.overloadpacket in READ_BACK or tags & {*func.tags}
        result = func(*args, **(kwargs or {}))
        if waits or any(getattr(one, "dtype", None) == torch.float64 for one in tree_leaves(result)):
            self.faults.append(str(func))
        return result


class Copies(TorchFunctionMode):
    """Sees the copies to and from the host that block on a GPU, and are no operation on a CPU."""

    def __init__(self, faults):
        super().__init__()
        self.faults = faults

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = func.__name__
        indices = [] if name not in ("__getitem__", "__setitem__") else args[1] if type(args[1]) is tuple else args[1:2]
        if (
            name in ("cpu", "numpy", "tolist", "__array__")
            or (name in ("tensor", "as_tensor") and (kwargs or {}).get("device"))
            or name == "new_tensor"
            or any(isinstance(index, list | np.ndarray) for index in indices)
        ):
            self.faults.append(name)
        return func(*args, **(kwargs or {}))


@contextmanager
def watched():
    """Yields a list of the operations that would wait for a GPU, or that need the float64 which mps lacks."""
    faults = []
    with pytest.MonkeyPatch.context() as patch, Copies(faults), Operators(faults):
        patch.setattr(torch.Tensor, "is_cpu", False)
        yield faults


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.tolist(),
        lambda x: np.asarray(x),
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x[x > 0],
        lambda x: x[:, [0, 1]],
        lambda x: torch.tensor([1.0], device=x.device),
        lambda x: torch.linalg.eigh(x),
        lambda x: torch.linalg.inv(x),
        lambda x: x.double(),
    ],
)
def test_a_planted_fault_is_seen(fault):
    x = torch.eye(3)
    with watched() as faults:
        fault(x)
    assert faults


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    return gg.simulate_dataset(tmp_path_factory.mktemp("walks") / "data", 3, 1, cohort=gg.Cohort(seconds=(2, 3)))


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        *((name, preset) for name in ("gaitgen", "momask", "mmm") for preset in ("gpu", "paper")),
        ("gaitgen-plus", "gpu"),
        ("gaitgen-plus", "pooled"),
    ],
)
def test_no_training_step_waits_for_the_device_or_needs_float64(device, walks, tmp_path, name, preset):
    config = load_config(name, preset, SHRUNK)
    inputs = gather(walks, None, None, config, tmp_path)
    model = build_model(config, inputs.info.spec).to(device)
    inputs.own.normalise(model.spec.mean[: model.columns], model.spec.std[: model.columns])
    checked = []
    for stage in model.planned_stages():
        stepper = Stepper(model, stage, config.stages[stage.name].model_copy(update={"batch": 4}), inputs.own)
        if stepper.task.losses:
            for index in range(2):  # a quantizer asks whether its codebooks have been started until they have
                stepper.step(index, 10)
            with watched() as faults:
                stepper.step(2, 10)
            assert not faults, stage.name
            checked.append(stage.name)
        stepper.finish()
    assert {"tokenizer", "mask"} <= set(checked)


@pytest.mark.parametrize("name", ["gaitgen", "gaitgen-plus", "momask", "mmm", "template"])
def test_no_model_holds_float64(walks, tmp_path, name):
    config = load_config(name, "tiny", {"conditioner": SHRUNK["conditioner"]})
    model = build_model(config, gather(walks, None, None, config, tmp_path).info.spec)
    assert {tensor.dtype for tensor in (*model.parameters(), *model.buffers())} - {torch.int64} == {torch.float32}


@pytest.fixture
def offered_mps(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    hardware._warn_of_mps.cache_clear()


def test_mps_is_taken_only_on_request_in_fp32_and_with_one_warning(offered_mps, caplog):
    caplog.set_level(logging.WARNING, "gaitgen_ext")
    assert hardware.choose_device().type != "mps" and not caplog.text
    for _ in range(2):
        assert hardware.choose_device("mps").type == "mps"
    assert caplog.text.count("untested") == 1
    assert not hardware.uses_bf16(torch.device("mps"), "auto")


def test_mps_is_refused_for_several_processes_and_where_it_is_missing(offered_mps, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(gg.GaitError, match="several processes"):
        hardware.join_processes("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(gg.GaitError, match="has no device 'mps'"):
        hardware.choose_device("mps")

"""The flags of MoMask's scripts under `--model`. A patched script runs `gaitgen script NAME FLAGS`."""

import re
from argparse import ArgumentTypeError
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gaitgen_ext as gg
from gaitgen_ext.cli import flags
from gaitgen_ext.cli.handlers import print_figures, take
from gaitgen_ext.cli.options import Command, Flag, OneOf, defaults, finite_float, fraction, positive_int
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import check_free, check_writable

# MoMask's flags, and the config keys that they set. The config checks the values.
SCHEDULE = {
    "batch_size": "batch",
    "max_epoch": "epochs",
    "lr": "lr",
    "gamma": "gamma",
    "milestones": "milestones",
    "warm_up_iter": "warmup",
    "weight_decay": "weight_decay",
}
TOKENIZER = {
    "window_size": "window",
    "width": "width",
    "code_dim": "code_dim",
    "nb_code": "codes",
    "num_quantizers": "layers",
    "quantize_dropout_prob": "layer_dropout",
    "mu": "code_decay",
    "commit": "commitment_weight",
    "loss_vel": "position_weight",
}
TRANSFORMER = {
    "latent_dim": "width",
    "n_heads": "heads",
    "n_layers": "layers",
    "ff_size": "feed_forward",
    "dropout": "dropout",
    "cond_drop_prob": "condition_dropout",
}
SAMPLER = {"cond_scale": "sampler.guidance", "time_steps": "sampler.steps", "temperature": "sampler.temperature"}


def _renamed(given: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {keys[flag]: value for flag, value in take(given, *keys).items()}


def _locate(given: dict[str, Any], checkpoints_dir: str = "checkpoints", dataset_name: str = "t2m") -> Path:
    """Turn MoMask's names of runs into folders, and its GPU number into a device. Returns the folder of --name."""
    root = Path(given.pop("checkpoints_dir", checkpoints_dir), given.pop("dataset_name", dataset_name))
    for flag, key in (("vq_name", "tokenizer"), ("res_name", "residual")):
        if name := given.pop(flag, None):
            given[key] = root / name
    if (gpu := given.pop("gpu_id", None)) is not None:
        if "device" in given:
            raise GaitError("give --gpu_id or --device, not both")
        given["device"] = "cpu" if gpu == -1 else f"cuda:{gpu}"
    return root / given.pop("name")


def _train(part: str, is_continue: bool = False, **given: Any) -> None:
    check_writable(out := _locate(given))
    if "max_epoch" in given and given.keys() & {"steps", "minutes"}:
        raise GaitError("give only one of --max_epoch, --steps and --minutes")
    if is_continue and not out.is_dir():
        raise GaitError(f"--is_continue: there is no run {out} to continue")
    from gaitgen_ext.upstream.scripts import Recipe, train_part

    given.pop("share_weight", None)
    recipe = Recipe(**take(given, "preset", "conditioner", "seed", "overrides"))
    settings, schedule = _renamed(given, TOKENIZER | TRANSFORMER), _renamed(given, SCHEDULE | {"steps": "steps"})
    if "dropout" in settings:
        settings["attention_dropout"] = settings["dropout"]
    train_part(part, out=out, recipe=recipe, settings=settings, schedule=schedule, **given)


def _open(folder: Path, out: Path, given: dict[str, Any]) -> Any:
    check_free(out)
    from gaitgen_ext.upstream.scripts import open_run

    overrides = _renamed(given, SAMPLER) | given.pop("overrides", {})
    return open_run(folder=folder, overrides=overrides, **take(given, "model", "residual", "device", "topkr"))


def _generate(ext: str = "text2motion", repeat_times: int = 1, format: str = "bvh", **given: Any) -> None:
    from gaitgen_ext.upstream.scripts import generate, read_requests

    path = given.pop("text_path", None)
    asked = read_requests(path) if path else [(label, None) for label in given.pop("label")]
    length, seed = given.pop("motion_length", None), given.pop("seed", defaults("Run.generate")["seed"])
    run = _open(_locate(given), out := Path("generation", ext), given)
    generate(run, [(text, frames or length) for text, frames in asked], out, repeat_times, seed, format=format, **given)


def _edit(ext: str = "text2motion", repeat_times: int = 1, format: str = "bvh", **given: Any) -> None:
    from gaitgen_ext.upstream.scripts import edit

    given.pop("use_res_model", None)
    asked = given.pop("source_motion"), given.pop("mask_edit_section", []), given.pop("label", None)
    seed = given.pop("seed", defaults("Run.regenerate")["seed"])
    run = _open(_locate(given), out := Path("editing", ext), given)
    edit(run, *asked, out, repeat_times, seed, format=format, **given)


def _section(text: str) -> tuple[float, ...]:
    if re.fullmatch(r"\d+,\d+", text):
        return tuple(map(int, text.split(",")))
    if re.fullmatch(r"([01]|[01]?\.\d+|[01]\.),([01]|[01]?\.\d+|[01]\.)", text):
        return tuple(map(float, text.split(",")))
    raise ArgumentTypeError(f"{text!r} is not two frames or two shares of the walk, such as 40,72 or 0.4,0.7")


def _evaluate(ext: str, whole: bool, **given: Any) -> None:
    from gaitgen_ext.upstream.scripts import evaluate_tokenizer

    folder, score = _locate(given), gg.evaluate if whole else evaluate_tokenizer
    run = _open(folder, out := folder / "eval" / ext, given)
    print_figures(score(run, out=out, **{"split": defaults("evaluate")["split"]} | given))
    print(f"the results are in {out}")


def _numbers(keys: Mapping[str, str], section: str = "") -> list[Flag]:
    return [
        Flag(f"--{flag} X", section + key, finite_float, nargs="+" if flag == "milestones" else None)
        for flag, key in keys.items()
    ]


def _training(part: str, keys: Mapping[str, str], *own: Flag) -> Command:
    return Command(f"Train the {part}. Stages with one --name share a run.", partial(_train, part), _locate).takes(
        *(*_RUN, flags.DATA, flags.SEED, flags.INIT, *own),
        *flags.RECIPE,
        Flag("--is_continue", "refuse to start afresh; a run resumes anyway"),
        *(*_numbers(SCHEDULE, "the stage's "), *_numbers(keys, f"{part}.")),
    )


def _scoring(about: str, **fixed: Any) -> Command:
    return Command(about, partial(_evaluate, **fixed), _locate, "evaluate").takes(
        *_RUN, flags.DATA, flags.SPLIT, flags.SET, Flag("--ext EXT", "the results go to eval/EXT in the run")
    )


_RUN = (
    Flag("--model NAME", flags.MODELS, required=True),
    Flag("--name NAME", "the run is CHECKPOINTS_DIR/DATASET_NAME/NAME", required=True),
    Flag("--checkpoints_dir CHECKPOINTS_DIR", "a folder"),
    Flag("--dataset_name DATASET_NAME", "only a folder's name"),
    Flag("--gpu_id N", "-1 for the CPU (default: a GPU if there is one)", int),
)
_VQ_NAME = Flag("--vq_name NAME", "take the tokenizer from this run")
_SAMPLING = (
    Flag("--res_name NAME", "take the residual transformer from this run"),
    Flag("--topkr X", "the fraction of the codes that is never drawn", fraction),
    *_numbers(SAMPLER),
    flags.SEED,
)

SCRIPTS = {
    "train_vq.py": _training("tokenizer", TOKENIZER),
    "train_t2m_transformer.py": _training("mask", TRANSFORMER, _VQ_NAME),
    "train_res_transformer.py": _training("residual", TRANSFORMER, _VQ_NAME, Flag("--share_weight", "always so")),
    "gen_t2m.py": Command("Generate walks of a label.", _generate, _locate, "Run.generate").takes(
        *(*_RUN, *_SAMPLING, flags.SET, *flags.formats()),
        OneOf(
            Flag("--label|--text_prompt LABEL", "a class, its prompt or a severity", action="append"),
            Flag("--text_path FILE", "lines of label#frames"),
            required=True,
        ),
        Flag("--motion_length N", "frames (default: 4 s)", positive_int),
        Flag("--repeat_times N", "walks per label", positive_int),
        Flag("--ext EXT", "the walks go to generation/EXT"),
    ),
    "edit_t2m.py": Command("Generate sections of a walk anew.", _edit, _locate, "Run.regenerate").takes(
        *(*_RUN, *_SAMPLING, flags.SET, *flags.formats()),
        Flag("--source_motion WALK", "a recording, or DATA/NAME for a dataset's walk", required=True),
        Flag("--mask_edit_section|-msec START,END", "in frames, or in shares such as 0.4,0.7", _section, nargs="+"),
        Flag("--label|--text_prompt LABEL", "a class or its prompt (default: the walk's own)"),
        Flag("--use_res_model", "always so"),
        Flag("--repeat_times N", "edits", positive_int),
        Flag("--ext EXT", "the walks go to editing/EXT"),
    ),
    "eval_t2m_vq.py": _scoring("Score a run's tokenizer against real walks.", ext="default", whole=False),
    "eval_t2m_trans_res.py": _scoring("Score a run against real walks.", ext="text2motion", whole=True).takes(
        *_SAMPLING, flags.WALKS, Flag("--repeat_times N", "generated sets", positive_int, dest="repeats")
    ),
}

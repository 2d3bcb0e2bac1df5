"""The flags of MoMask's scripts under `--model`. A patched script runs `gaitgen script NAME FLAGS`."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaitgen_ext.cli import options
from gaitgen_ext.cli.export import add_format, format_options
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import check_free

if TYPE_CHECKING:
    from gaitgen_ext.runs.run import Run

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
_PARTS = {"train_vq.py": "tokenizer", "train_t2m_transformer.py": "mask", "train_res_transformer.py": "residual"}


def given(arguments: argparse.Namespace, keys: Mapping[str, str]) -> dict[str, Any]:
    """The values of those flags in `keys` that were given, each under its key."""
    return {key: value for flag, key in keys.items() if (value := getattr(arguments, flag, None)) is not None}


def register(commands: options.Commands) -> None:
    scripts = commands.add_parser("script").add_subparsers(required=True, metavar="NAME")
    for name, part in _PARTS.items():
        _add_training(_add_script(scripts, name, _train), part)

    generate = _add_script(scripts, "gen_t2m.py", _generate)
    request = generate.add_mutually_exclusive_group(required=True)
    request.add_argument("--label", "--text_prompt", action="append", help="a class, its prompt or a severity")
    request.add_argument("--text_path", metavar="FILE", help="lines of label#frames")
    generate.add_argument("--motion_length", type=options.positive_int, metavar="N", help="frames (default: 4 s)")
    generate.add_argument("--repeat_times", type=options.positive_int, default=1, metavar="N", help="walks per label")
    generate.add_argument("--ext", default="text2motion", help="the walks go to generation/EXT")
    add_format(generate)
    generate.set_defaults(format="bvh")

    tokenizer = _add_script(scripts, "eval_t2m_vq.py", _evaluate_tokenizer)
    whole = _add_script(scripts, "eval_t2m_trans_res.py", _evaluate)
    whole.add_argument("--repeat_times", type=options.positive_int, metavar="N", help="generated sets (default: 10)")
    whole.add_argument("--walks", type=options.positive_int, metavar="N", help="the most in each set (default: 240)")
    for parser, ext in ((tokenizer, "default"), (whole, "text2motion")):
        parser.add_argument("--data", required=True, help="a dataset with real, labelled walks")
        parser.add_argument("--split", default="test", metavar="NAME", help="the walks to score on (default: test)")
        parser.add_argument("--ext", default=ext, help="the results go to eval/EXT in the run")
    for parser in (generate, whole):
        parser.add_argument("--res_name", metavar="NAME", help="take the residual transformer from this run")
        parser.add_argument("--topkr", type=_share, metavar="X", help="the share of the codes that is never drawn")
        _add_numbers(parser, SAMPLER)
        options.add_seed(parser)
    for parser in (generate, tokenizer, whole):
        options.add_settings(parser)


def _share(text: str) -> float:
    if not 0 <= (value := options.finite_float(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not at least 0 and below 1")
    return value


def _add_script(
    scripts: options.Commands, name: str, handler: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    parser = options.add_command(scripts, name, handler)
    parser.prog = name
    parser.add_argument("--model", required=True, metavar="NAME", help="gaitgen, momask, mmm or a plug-in")
    parser.add_argument("--name", required=True, help="the run is CHECKPOINTS_DIR/DATASET_NAME/NAME")
    parser.add_argument("--checkpoints_dir", type=Path, default="checkpoints", help="default: checkpoints")
    parser.add_argument("--dataset_name", default="t2m", help="only a folder's name (default: t2m)")
    parser.add_argument("--gpu_id", type=int, metavar="N", help="-1 for the CPU (default: a GPU if there is one)")
    return parser


def _add_numbers(parser: argparse.ArgumentParser, keys: Mapping[str, str], section: str = "") -> None:
    for flag, key in keys.items():
        several = "+" if flag == "milestones" else None
        parser.add_argument(f"--{flag}", type=options.finite_float, nargs=several, metavar="X", help=section + key)


def _add_training(parser: argparse.ArgumentParser, part: str) -> None:
    parser.set_defaults(part=part)
    parser.add_argument("--data", required=True, help="a dataset made by `gaitgen prepare`")
    options.add_recipe(parser)
    options.add_seed(parser, default=None)
    parser.add_argument("--init", metavar="RUN", help="warm-start from a run or an upstream checkpoint")
    parser.add_argument("--is_continue", action="store_true", help="refuse to start afresh; a run resumes anyway")
    _add_numbers(parser, SCHEDULE, "the stage's ")
    _add_numbers(parser, TOKENIZER if part == "tokenizer" else TRANSFORMER, f"{part}.")
    if part != "tokenizer":
        parser.add_argument("--vq_name", metavar="NAME", help="take the tokenizer from this run")
    if part == "residual":
        parser.add_argument("--share_weight", action="store_true", help="always so")


def _folder(arguments: argparse.Namespace, name: str) -> Path:
    return arguments.checkpoints_dir / arguments.dataset_name / name


def _device(arguments: argparse.Namespace) -> str | None:
    device = getattr(arguments, "device", None)
    if arguments.gpu_id is None:
        return device
    if device:
        raise GaitError("give --gpu_id or --device, not both")
    return "cpu" if arguments.gpu_id == -1 else f"cuda:{arguments.gpu_id}"


def _train(arguments: argparse.Namespace) -> None:
    """Train this script's part of a model. Stages that are given one --name share a run."""
    out, source = _folder(arguments, arguments.name), getattr(arguments, "vq_name", None)
    if arguments.max_epoch is not None and (arguments.steps or arguments.minutes):
        raise GaitError("give only one of --max_epoch, --steps and --minutes")
    if arguments.is_continue and not out.is_dir():
        raise GaitError(f"--is_continue: there is no run {out} to continue")
    from gaitgen_ext.upstream.scripts import Recipe, train_part

    shared = {name: getattr(arguments, name) for name in ("preset", "conditioner", "seed")}
    settings = given(arguments, TOKENIZER | TRANSFORMER)
    train_part(
        arguments.part,
        arguments.model,
        arguments.data,
        out,
        Recipe(**shared, overrides=dict(arguments.set)),
        settings | given(arguments, {"dropout": "attention_dropout"}),
        given(arguments, SCHEDULE | {"steps": "steps"}),
        _folder(arguments, source) if source else None,
        minutes=arguments.minutes,
        init=arguments.init,
        device=_device(arguments),
    )


def _open(arguments: argparse.Namespace, out: Path) -> "Run":
    check_free(out)
    from gaitgen_ext.upstream.scripts import open_run

    other, overrides = getattr(arguments, "res_name", None), given(arguments, SAMPLER) | dict(arguments.set)
    folders = _folder(arguments, arguments.name), _folder(arguments, other) if other else None
    return open_run(arguments.model, *folders, _device(arguments), overrides, getattr(arguments, "topkr", None))


def _generate(arguments: argparse.Namespace) -> None:
    """Generate walks of a label."""
    from gaitgen_ext.upstream.scripts import generate, read_requests

    asked = read_requests(arguments.text_path) if arguments.text_path else [(text, None) for text in arguments.label]
    requests = [(text, frames or arguments.motion_length) for text, frames in asked]
    out = Path("generation") / arguments.ext
    generate(_open(arguments, out), requests, out, arguments.repeat_times, arguments.seed, **format_options(arguments))


def _report(figures: Mapping[str, object], out: Path) -> None:
    for name, figure in figures.items():
        print(f"  {name:26}{figure!r}")
    print(f"the results are in {out}")


def _evaluate_tokenizer(arguments: argparse.Namespace) -> None:
    """Score a run's tokenizer against real walks; writes metrics.json."""
    from gaitgen_ext.upstream.scripts import evaluate_tokenizer

    out = _folder(arguments, arguments.name) / "eval" / arguments.ext
    _report(evaluate_tokenizer(_open(arguments, out), arguments.data, out, arguments.split), out)


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a run against real walks; writes metrics.json and report.html."""
    from gaitgen_ext.experiments.evaluate import evaluate

    out = _folder(arguments, arguments.name) / "eval" / arguments.ext
    sampling = given(arguments, {"repeat_times": "repeats", "walks": "walks", "seed": "seed"})
    _report(evaluate(_open(arguments, out), arguments.data, out, arguments.split, **sampling), out)

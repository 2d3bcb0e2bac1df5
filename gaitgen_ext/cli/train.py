"""`gaitgen train` and `gaitgen models`."""

import argparse

from gaitgen_ext.cli.options import Commands, add_command, add_recipe, add_seed, recipe


def register(commands: Commands) -> None:
    parser = add_command(commands, "train", _train)
    parser.add_argument(
        "--model", default="gaitgen", metavar="NAME", help="gaitgen (default), momask, mmm or a plug-in"
    )
    parser.add_argument("--data", required=True, metavar="DATA", help="a dataset made by `prepare`")
    parser.add_argument("--out", required=True, metavar="RUN", help="the run folder; the same command resumes it")
    add_recipe(parser)
    add_seed(parser, default=None)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--init", metavar="RUN", help="warm-start from a run or an upstream checkpoint")
    start.add_argument("--tokenizer", metavar="RUN", help="use this run's tokenizer as it is")
    parser.add_argument("--only", action="append", metavar="PART", help="train only tokenizer, mask or residual now")
    parser.add_argument("--healthy-data", metavar="DATA", help="extra healthy walks for the first stage")
    add_command(commands, "models", _models)


def _train(arguments: argparse.Namespace) -> None:
    """Train all stages of a model on a dataset."""
    from gaitgen_ext.training.train import train

    others = {name: getattr(arguments, name) for name in ("seed", "init", "tokenizer", "healthy_data")}
    train(arguments.data, arguments.out, arguments.model, parts=arguments.only, **others, **recipe(arguments))


def _models(arguments: argparse.Namespace) -> None:
    """List the installed models, conditioners and file readers."""
    from gaitgen_ext.core.plugins import installed

    for kind in ("model", "conditioner", "reader"):
        print(f"{kind}s:")
        for point in installed(kind):
            print(f"  {point.name:<14}{point.value}")

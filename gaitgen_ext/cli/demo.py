import argparse

from gaitgen_ext.cli.options import Commands, add_command, add_recipe, add_seed, recipe


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", _demo)
    parser.add_argument("--out", default="gaitgen-demo", metavar="DIR", help="(default: gaitgen-demo)")
    add_recipe(parser)
    add_seed(parser)


def _demo(arguments: argparse.Namespace) -> None:
    """Simulate Parkinsonian walks, train for three minutes, and write a page that plays the results."""
    from gaitgen_ext.experiments.demo import run_demo

    run_demo(arguments.out, arguments.seed, **recipe(arguments))

import argparse
import re

from gaitgen_ext.cli.evaluate import add_sampling, add_scoring, add_umap
from gaitgen_ext.cli.options import (
    Commands,
    add_command,
    add_device,
    add_recipe,
    add_seed,
    positive_float,
    positive_int,
    recipe,
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "compare", _compare)
    parser.add_argument("--models", required=True, metavar="A,B", help="such as gaitgen,momask,mmm")
    _add_grid(parser, "test", seeds=3)

    parser = add_command(commands, "ablate", _ablate)
    parser.add_argument("ablations", nargs="+", metavar="ABLATION", help="a name such as layers, a YAML file, or all")
    parser.add_argument("--model", default="gaitgen", metavar="NAME")
    parser.add_argument("--healthy-data", metavar="DATA", help="extra healthy walks, for the ablation healthy_data")
    _add_grid(parser, "val", seeds=1)
    add_umap(parser)

    parser = add_command(commands, "augment", _augment)
    parser.add_argument("run", metavar="RUN")
    add_scoring(parser, "test")
    parser.add_argument("--classifiers", metavar="A,B", help="of autoencoder,transformer,gcn,clinical,statistics")
    parser.add_argument("--arms", metavar="A,B", help="of real,weights,oversample,classical,generated,mix")
    protocol = parser.add_mutually_exclusive_group()
    protocol.add_argument("--scarce", metavar="A,B", help="make each of these classes scarce in turn, or all impaired")
    protocol.add_argument("--target", metavar="DATA", help="a second dataset to test on: IDE, EV and TAA")
    parser.add_argument(
        "--size",
        type=positive_float,
        default=1.5,
        metavar="F",
        help="fill classes to F times the largest (default: 1.5)",
    )
    parser.add_argument("--repeats", type=positive_int, default=3, metavar="N", help="fits per arm (default: 3)")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument(
        "--minutes", type=positive_float, metavar="M", help="per scarce class (default: the run's steps)"
    )
    budget.add_argument("--steps", type=positive_int, metavar="N", help="per stage and scarce class")
    _add_shard(parser)
    add_seed(parser)
    add_device(parser)


def _add_grid(parser: argparse.ArgumentParser, split: str, seeds: int) -> None:
    add_scoring(parser, split)
    parser.add_argument(
        "--seeds", type=positive_int, default=seeds, metavar="N", help=f"runs of each (default: {seeds})"
    )
    add_recipe(parser)
    add_sampling(parser)
    _add_shard(parser)


def _add_shard(parser: argparse.ArgumentParser) -> None:
    def parse(text: str) -> tuple[int, int]:
        if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
            raise argparse.ArgumentTypeError(f"{text!r} is not I/N, such as 2/9")
        return int(match[1]), int(match[2])

    parser.add_argument("--shard", type=parse, metavar="I/N", help="do only the I-th of N shares, counting from 1")


def _compare(arguments: argparse.Namespace) -> None:
    """Train and score several models alike, and tabulate them. Run it again to continue."""
    from gaitgen_ext.experiments.compare import compare

    options = {name: getattr(arguments, name) for name in ("seeds", "split", "repeats", "walks", "shard")}
    compare(arguments.models, arguments.data, arguments.out, **options, **recipe(arguments))


def _ablate(arguments: argparse.Namespace) -> None:
    """Train and score variants of a recipe. Run it again to continue."""
    from gaitgen_ext.experiments.ablate import ablate

    names = ("seeds", "model", "split", "healthy_data", "repeats", "walks", "shard", "umap")
    options = {name: getattr(arguments, name) for name in names}
    ablate(arguments.ablations, arguments.data, arguments.out, **options, **recipe(arguments))


def _augment(arguments: argparse.Namespace) -> None:
    """Test whether synthetic walks help a classifier on real, unseen people, and write the balanced dataset."""
    from gaitgen_ext.experiments.augment import augment

    augment(**{name: value for name, value in vars(arguments).items() if name != "handler"})

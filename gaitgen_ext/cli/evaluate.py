import argparse
from pathlib import Path

from gaitgen_ext.cli.options import Commands, add_command, add_device, add_seed, positive_int

_HEADLINES = (
    "mpjpe",
    "ave",
    "frechet",
    "adherence",
    "new",
    "smooth",
    "transfer_healthy",
    "timing_healthy",
    "motion_probe",
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", _evaluate)
    parser.add_argument("run", metavar="RUN")
    add_scoring(parser, "test")
    add_sampling(parser)
    add_umap(parser)
    add_seed(parser)
    add_device(parser)


def add_scoring(parser: argparse.ArgumentParser, split: str) -> None:
    parser.add_argument("--data", required=True, metavar="DATA", help="a dataset with real, labelled walks")
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--split", default=split, metavar="NAME", help=f"the walks to score on (default: {split})")


def add_sampling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=positive_int, default=10, metavar="N", help="generated sets (default: 10)")
    parser.add_argument(
        "--walks", type=positive_int, default=240, metavar="N", help="the most walks in each set (default: 240)"
    )


def add_umap(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--umap", action="store_true", help="map latents by UMAP, which is slow to start, not t-SNE")


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a run against real walks; writes metrics.json and report.html."""
    from gaitgen_ext.experiments.evaluate import evaluate
    from gaitgen_ext.report.glossary import entry

    options = {name: getattr(arguments, name) for name in ("repeats", "walks", "seed", "umap", "device")}
    figures = evaluate(arguments.run, arguments.data, arguments.out, arguments.split, **options)
    for name in filter(figures.__contains__, _HEADLINES):
        print(f"  {entry(name).title:26}{figures[name]!r}")
    print(f"Wrote {Path(arguments.out) / 'report.html'} and metrics.json")

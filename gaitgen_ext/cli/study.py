import argparse

from gaitgen_ext.cli.options import Commands, add_command, add_seed, positive_float, positive_int


def register(commands: Commands) -> None:
    about = "Run a blind study in which raters judge real and generated walks."
    steps = commands.add_parser("study", help=about, description=about).add_subparsers(metavar="STEP", required=True)

    build = add_command(steps, "build", _build)
    build.add_argument("--real", required=True, metavar="DATA", help="a labelled dataset of recordings")
    build.add_argument("--synthetic", required=True, metavar="DATA", help="a dataset from `generate` or `mix`")
    build.add_argument("--out", required=True, metavar="DIR")
    build.add_argument(
        "--per-class", type=positive_int, default=5, metavar="N", help="clips of each origin per class (default: 5)"
    )
    build.add_argument("--seconds", type=positive_float, default=3.0, metavar="T", help="clip length (default: 3)")
    add_seed(build, default=None)

    score = add_command(steps, "score", _score)
    score.add_argument("key", metavar="KEY.json")
    score.add_argument("answers", nargs="+", metavar="ANSWERS", help="the raters' files, or a folder of them")
    score.add_argument("--out", metavar="SCORES.json", help="also write the scores and confusion matrices here")


def _build(arguments: argparse.Namespace) -> None:
    """Write the raters' offline page, and the key that scores it."""
    from gaitgen_ext.experiments.study_page import build_study

    build_study(
        arguments.real, arguments.synthetic, arguments.out, arguments.per_class, arguments.seconds, arguments.seed
    )


def _score(arguments: argparse.Namespace) -> None:
    """Score the files that the raters returned."""
    from gaitgen_ext.experiments.study import score_study

    for name, figure in score_study(arguments.key, arguments.answers, arguments.out).items():
        print(f"{name:<24}{figure}")

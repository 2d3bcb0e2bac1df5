import argparse

from gaitgen_ext.cli.options import Commands, add_command, positive_int


def register(commands: Commands) -> None:
    parser = add_command(commands, "view", _view)
    parser.add_argument("data", metavar="DATA", help="a dataset folder")
    parser.add_argument("--out", required=True, metavar="PAGE.html")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--count", type=positive_int, default=120, metavar="N", help="walks to embed (default: 120)")
    choice.add_argument("--walks", nargs="+", default=(), metavar="NAME", help="show these walks side by side")


def _view(arguments: argparse.Namespace) -> None:
    """Write an offline page that plays a dataset's walks in 3D."""
    from gaitgen_ext.report.view import view

    view(arguments.data, arguments.out, arguments.count, arguments.walks)

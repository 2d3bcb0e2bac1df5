import argparse

from gaitgen_ext.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "measure", _measure)
    parser.add_argument("data", metavar="DATA", help="a dataset folder")
    parser.add_argument("--out", required=True, metavar="TABLE.csv")
    parser.add_argument(
        "--against", metavar="OTHER", help="a second recording of the same walks: write the agreement per feature"
    )


def _measure(arguments: argparse.Namespace) -> None:
    """Write clinical gait features, one row a walk."""
    from gaitgen_ext.experiments.measure import class_means, measure, measure_agreement

    if arguments.against:
        table = measure_agreement(arguments.data, arguments.against, arguments.out)
        print(f"Agreement, {table.origin[0]}:")
        summary = table.set_index("feature")[["unit", "pairs", "icc", "bias", "limit_low", "limit_high"]]
    else:
        table = measure(arguments.data, arguments.out)
        print(f"Class means of {' and '.join(table.origin.unique())} walks, in leg lengths, seconds and steps/min:")
        summary = class_means(table)
    print(summary.rename_axis(None).to_string(float_format="{:.3f}".format, na_rep="-"))

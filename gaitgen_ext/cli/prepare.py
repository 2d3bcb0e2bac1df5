import argparse

from gaitgen_ext.cli.options import Commands, add_command, add_seed, positive_float


def register(commands: Commands) -> None:
    parser = add_command(commands, "prepare", _prepare)
    parser.add_argument("source", metavar="SOURCE", help="a recording or a folder: arrays, BVH, C3D, Kinect, SMPL")
    parser.add_argument("--out", required=True, metavar="DATA", help="the dataset folder to create")

    add = parser.add_argument_group("labels and splits").add_argument
    add("--labels", metavar="TABLE", help="CSV with the columns walk and label, and optionally participant and split")
    add("--labels-from", metavar="PATTERN", help="folder, or a pattern such as '{participant}_{label}_*'")
    add("--label-set", metavar="NAME", help="updrs, gist or a YAML file (default: from the labels)")
    add("--folds", metavar="FILE", help="take the splits from a CARE-PD folds file")
    add("--fold", type=int, metavar="N", help="which of its folds (default: the first)")
    add_seed(parser)

    add = parser.add_argument_group("reading (default: what each file states or its motion shows)").add_argument
    add("--skeleton", metavar="NAME", help="smpl, kinect_v2, humanoid, plug_in_gait, landmarks or a YAML file")
    add("--fps", type=positive_float, help="the rate of the recordings")
    add("--units", help="m, cm, mm, in, cmu, or metres per unit")
    add("--up", metavar="AXIS", help="x, y or z; --up=-y for a negative one")
    add("--hip-order", choices=("corrected", "upstream"), help="of ready features, or to encode joints with")
    add("--smpl-model", metavar="FILE", help="your SMPL model, in place of plain kinematics")

    add = parser.add_argument_group("changing the motion").add_argument
    add("--resample", type=positive_float, metavar="FPS", help="convert to this rate")
    add("--cut-turns", action="store_true", help="keep only the straight stretches")


def _prepare(arguments: argparse.Namespace) -> None:
    """Turn recordings into a dataset."""
    from gaitgen_ext.ingest.prepare import prepare

    prepare(**{name: value for name, value in vars(arguments).items() if name != "handler"})

"""The flags that several commands share."""

from gaitgen_ext.cli.options import Flag, OneOf, is_dataset, is_run, positive_float, positive_int, seed, setting, shard
from gaitgen_ext.core.output import check_writable

MODELS = "gaitgen-plus (our recipe), gaitgen (the paper's method), momask, mmm, template or a plug-in"
_FORMATS = ("bvh", "glb", "smpl", "trc", "c3d", "mp4")


def out(metavar: str, help: str = "where to write; nothing is overwritten", required: bool = True) -> Flag:
    return Flag(f"--out {metavar}", help, required=required, check=check_writable)


RUN = Flag("RUN", "a folder made by `train`, or hf://user/name", check=is_run)
DATASET = Flag("DATA", "a dataset folder", check=is_dataset)
DATA = Flag("--data DATA", "a dataset with real, labelled walks", required=True, check=is_dataset)
SPLIT = Flag("--split NAME", "the walks to score on")
SEED = Flag("--seed S", "random seed", seed)
DEVICE = Flag("--device DEVICE", "cpu, cuda, cuda:N, or the untested mps (default: cuda if there is one)")
SET = Flag("--set KEY=VALUE", "change the config, as in sampler.steps=5", setting, action="append", dest="overrides")
INIT = Flag("--init RUN", "warm-start from a run or an upstream checkpoint", check=is_run)
UMAP = Flag("--umap", "map latents by UMAP, which is slow to start, not t-SNE")
CV = Flag("--cv K", "cross-validate over K folds of people", positive_int)
SHARD = Flag("--shard I/N", "do only the I-th of N parts of the work, counting from 1", shard)
WORKERS = Flag("--workers N", "jobs to do side by side (default: by cores and memory)", positive_int)
WALKS = Flag("--walks N", "the most walks in each generated set", positive_int)

SCORING = DATA, out("DIR"), SPLIT
SAMPLING = Flag("--repeats N", "generated sets", positive_int), WALKS
BUDGET = OneOf(
    Flag("--minutes M", "time for all stages of a run together", positive_float),
    Flag("--steps N", "steps per stage", positive_int),
)
PRESET = Flag("--preset NAME", "paper, gpu, cpu, tiny or a YAML file (default: by machine)")
RECIPE = PRESET, Flag("--conditioner NAME", "clip, table or text (default: the preset's)"), BUDGET, SET, DEVICE
GRID = *SCORING, *RECIPE, *SAMPLING, SHARD, WORKERS
LABELLING = (
    Flag("--labels TABLE", "CSV or .xlsx with a row a walk or, with --labels-from, a row a participant or visit"),
    Flag("--labels-from PATTERN", "folder, or a pattern: '{participant}_{label}_*', or '{participant}_*' for a table"),
    Flag("--label-column NAME", "the table's column that holds the label"),
)
READING = (
    Flag("--skeleton NAME", "a built-in one, such as smpl, kinect_v2 or plug_in_gait, or a YAML file"),
    Flag("--fps FPS", "the rate of recordings that state none", positive_float),
    Flag("--override-fps FPS", "the rate of every recording, where files state a wrong one", positive_float),
    Flag("--units UNITS", "m, cm, mm, in, cmu, or metres per unit (default: detected)"),
    Flag("--up AXIS", "x, y or z; --up=-y for a negative one (default: detected)"),
    Flag("--hip-order ORDER", "%(choices)s: of features, or to encode joints with", choices=("corrected", "upstream")),
    Flag("--smpl-model FILE", "your SMPL model, in place of plain kinematics"),
    Flag("--cut-turns", "keep only straight walking: cut turns, reversals and standing"),
)


def formats(required: bool = False) -> tuple[Flag, ...]:
    return (
        Flag("--format FORMAT", "one file a walk: %(choices)s", choices=_FORMATS, required=required),
        Flag("--mesh", "show a freely licensed body in glb and mp4"),
        Flag("--smpl-model FILE", "your SMPL model, for glb, mp4 and smpl"),
        Flag("--plant-feet", "remove foot sliding, which can be a symptom"),
    )


NEW_WALKS = out("DATA", "a new dataset, or a folder of --format files"), *formats(), SET, DEVICE

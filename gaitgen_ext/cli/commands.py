"""Every command: what it does, the function that it calls, and its flags."""

from gaitgen_ext.cli import flags, handlers, options
from gaitgen_ext.cli.flags import DATA, DATASET, DEVICE, MODELS, NEW_WALKS, RECIPE, RUN, SCORING, SEED, UMAP, out
from gaitgen_ext.cli.options import Command, Flag, OneOf, finite_float, is_dataset, positive_float, positive_int
from gaitgen_ext.cli.upstream_scripts import SCRIPTS

_WALK = "a recording, or DATA/NAME for a dataset's walk"

_STUDY = {
    "build": Command("Write the raters' offline page, and the key that scores it.", "build_study").takes(
        Flag("--real DATA", "a labelled dataset of recordings", required=True, check=is_dataset),
        Flag("--synthetic DATA", "a dataset from `generate` or `mix`", required=True, check=is_dataset),
        Flag("--per-class N", "clips of each origin per class", positive_int),
        Flag("--seconds T", "clip length", positive_float),
        *(out("DIR"), SEED),
    ),
    "score": Command("Score the files that the raters returned.", handlers.score_study).takes(
        Flag("KEY.json", "the key that `study build` wrote", dest="key"),
        Flag("ANSWERS", "the raters' files, or a folder of them", nargs="+"),
        out("SCORES.json", "also write the scores and confusion matrices here", required=False),
    ),
}

COMMANDS = {
    "demo": Command("Simulate Parkinsonian walks, train, and write a page that plays the results.", "run_demo").takes(
        out("DIR", required=False), *RECIPE, SEED
    ),
    "data": Command("Download a public dataset, and prepare it with fixed splits.", "public_dataset").takes(
        Flag("NAME", "%(choices)s", choices=("gist", "bandai")),
        out("DATA"),
        Flag("--source FOLDER_OR_ZIP", "a copy of the published repository, in place of the download"),
        Flag("--people 1-8", "which of GIST's people (default: all ten)"),
        Flag("--straight", "leave out Bandai's turning walks; GIST's are all straight, so it changes nothing there"),
    ),
    "prepare": Command("Turn recordings into a dataset.", "prepare").takes(
        Flag("SOURCE", "a recording or a folder: arrays, BVH, C3D, TRC, Kinect, SMPL"),
        *(out("DATA"), *flags.LABELLING, *flags.READING, SEED),
        Flag("--label-set NAME", "updrs, gist, continuous or a YAML file (default: from the labels)"),
        Flag("--folds FILE", "take the splits from a CARE-PD folds file"),
        Flag("--fold N", "which of its folds (default: the first)", int),
        Flag("--resample FPS", "convert to this rate", positive_float),
    ),
    "train": Command("Train all stages of a model on a dataset.", "train").takes(
        Flag("--model NAME", f"{MODELS} (default: our recipe, unless the preset names a model)"),
        *(DATA, out("RUN", "the run folder; the same command resumes it"), *RECIPE, SEED),
        OneOf(flags.INIT, Flag("--tokenizer RUN", "use this run's tokenizer as it is", check=options.is_run)),
        Flag("--only PART", "train only tokenizer, mask or residual now", action="append", dest="parts"),
        Flag("--healthy-data DATA", "extra healthy walks for the first stage", check=is_dataset),
    ),
    "models": Command("List the installed models, conditioners and file readers.", handlers.models),
    "generate": Command("Generate new walks of a label.", handlers.generate, "Run.generate").takes(
        Flag("--label LABEL", "a class, a severity or a score; repeat it for several", required=True, action="append"),
        Flag("--count N", "walks per label", positive_int),
        Flag("--seconds T", "length", positive_float),
        Flag("--speed M_PER_S", "walk at this speed", positive_float),
        Flag("--cadence STEPS_PER_MIN", "walk at this cadence", positive_float),
        Flag("--turn DEG_PER_S", "turn left at this rate, or right if it is negative", finite_float),
        Flag("--mirror", "exchange left and right, for the pathology on the other side"),
        *(RUN, *NEW_WALKS, SEED),
    ),
    "mix": Command("Give one walk's motion another's pathology.", handlers.mix, "Run.mix").takes(
        Flag("--motion WALK", _WALK, required=True),
        Flag("--pathology WALK", _WALK, required=True),
        Flag("--alpha A", "strength of the pathology", finite_float),
        *(RUN, *NEW_WALKS),
    ),
    "edit": Command("Give a walk another label, or generate a stretch of it anew.", handlers.edit, "Run.relabel").takes(
        Flag("--walk WALK", _WALK, required=True),
        OneOf(
            Flag("--label LABEL", "keep the motion, and generate this class's or severity's pathology"),
            Flag("--frames START STOP", "generate frames START to STOP - 1 anew", int, nargs=2),
            required=True,
        ),
        *(RUN, *NEW_WALKS, SEED),
    ),
    "measure": Command("Write clinical gait features, one row a walk.", handlers.measure).takes(
        *(DATASET, out("TABLE.csv")),
        OneOf(
            Flag("--against OTHER", "a second recording of the same walks: write the agreement", check=is_dataset),
            Flag("--curves FILE", "also write each walk's hip, knee and ankle angles over the gait cycle, as CSV"),
        ),
    ),
    "evaluate": Command("Score a run against real walks; writes metrics.json and report.html.", "evaluate").takes(
        RUN, *SCORING, *flags.SAMPLING, UMAP, SEED, DEVICE
    ),
    "score": Command("Score any generator's labelled walks against real ones.", "score").takes(
        Flag("WALKS", "a dataset, or files that `prepare` reads"), *SCORING, *flags.LABELLING, *flags.READING, SEED
    ),
    "compare": Command("Train and score several models alike. Run it again to continue.", "compare").takes(
        Flag("--models A,B", f"of {MODELS}, or MODEL:PRESET (default: all that are built in)", default=None),
        Flag("--seeds N", "runs of each (default: 3, or 1 with --cv)", positive_int),
        *(flags.CV, *flags.GRID),
    ),
    "ablate": Command("Train and score variants of a recipe. Run it again to continue.", "ablate").takes(
        Flag("ABLATION", "a name such as layers, a YAML file, or all", nargs="+", dest="ablations"),
        Flag("--model NAME", "the model to vary (default: the one that the ablation names)"),
        Flag("--healthy-data DATA", "extra healthy walks, for the ablation healthy_data", check=is_dataset),
        Flag("--seeds N", "runs of each", positive_int),
        *(*flags.GRID, UMAP),
    ),
    "augment": Command("Test whether synthetic walks help a classifier on real, unseen people.", "augment").takes(
        Flag("RUN", "a run, or the name of a model to train", check=options.is_run_or_model),
        *SCORING,
        Flag("--classifiers A,B", "of forest,linear,dynamics,autoencoder,transformer,gcn,clinical,statistics"),
        Flag("--arms A,B", "of real,weights,oversample,classical,generated,mix"),
        OneOf(
            Flag("--scarce A,B", "make each of these classes scarce in turn, or all impaired"),
            Flag("--target DATA", "a second dataset to test on: IDE, EV and TAA", check=is_dataset),
            Flag("--patients N", "keep only N people of each impaired class", positive_int),
            flags.CV,
        ),
        Flag("--paired", "the patients keep their healthy walks"),
        Flag("--draws N", "how often the patients are drawn", positive_int),
        Flag("--controls N", "healthy people beside the patients", int),
        Flag("--size F", "fill classes to F times the largest", positive_float),
        Flag("--repeats N", "fits per arm (default: 3, or 1 with --cv or --patients)", positive_int),
        *(flags.PRESET, flags.SET, flags.SHARD, flags.WORKERS, SEED, DEVICE),
        flags.BUDGET,
    ),
    "export": Command("Write walks as files for other programs, or as video.", "export").takes(
        Flag("DATA", "a dataset folder", dest="walks", check=is_dataset), out("DIR"), *flags.formats(required=True)
    ),
    "view": Command("Write an offline page that plays a dataset's walks in 3D.", "view").takes(
        *(DATASET, out("PAGE.html")),
        OneOf(Flag("--count N", "walks to embed", positive_int), Flag("--walks NAME", "only these walks", nargs="+")),
    ),
    "study": ("Run a blind study in which raters judge real and generated walks.", _STUDY),
    "fetch": Command("Download MoMask's published HumanML3D weights.", "fetch").takes(
        out("DIR", "where the checkpoint folders go", required=False),
        Flag("--source FILE", "the zip archive if you have it, or another address"),
        Flag("--sha256 HEX", "refuse an archive with another checksum"),
    ),
    "patch": Command("Make a MoMask checkout's own scripts accept --model.", "patch").takes(
        Flag("CHECKOUT", "a copy of EricGuo5513/momask-codes"), Flag("--undo", "take the patch out again")
    ),
    "script": (None, SCRIPTS),
}

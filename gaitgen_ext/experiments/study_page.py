"""The raters' page of a blind study, and its key."""

import logging
import secrets
from hashlib import sha256
from pathlib import Path

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, new_folder, write_json
from gaitgen_ext.data.dataset import DatasetLike, load_dataset
from gaitgen_ext.experiments.study import Key, Truth, disguise, draw_walks
from gaitgen_ext.motion.unseen import describe, whole_parts
from gaitgen_ext.report.page import write_page
from gaitgen_ext.report.viewer import MAX_SECONDS, MAX_WALKS, Panel, pack, player

log = logging.getLogger(__name__)


def build_study(
    real: DatasetLike,
    synthetic: DatasetLike,
    out: PathLike,
    per_class: int = 5,
    seconds: float = 3.0,
    seed: int | None = None,
) -> Path:
    """Write `study.html` for the raters and `key.json` for scoring, with `per_class` clips of each origin per class.

    Without a seed the draw is secret, so that nobody can repeat it to learn the answers. The key records the seed.
    """
    real, synthetic = load_dataset(real), load_dataset(synthetic)
    # A clip that alone had arms would give its origin away.
    real, synthetic = real.without(synthetic.unseen), synthetic.without(real.unseen)
    if real.unseen:
        log.info("All clips are shown without %s, which some walks lack", describe(real.unseen))
    if not 1 <= seconds <= MAX_SECONDS:
        raise GaitError(f"a clip lasts from 1 to {MAX_SECONDS} seconds, not {seconds:g}")
    limits.check(2 * per_class * len(real.labels.names), MAX_WALKS, "clips in one study")
    seed = secrets.randbits(32) if seed is None else seed
    rng, frames = np.random.default_rng(seed), round(seconds * real.fps)
    with new_folder(out) as folder:
        rated, tutorial = draw_walks(real, synthetic, per_class, frames, rng)
        unseen = whole_parts(joint for walk, _ in rated for joint in walk.unseen)
        # Clips are numbered in their shuffled order, so a number says nothing.
        clips = {
            str(number): pack(disguise(walk, frames), real.fps, unseen) for number, (walk, _) in enumerate(rated, 1)
        }
        key = Key(
            study=sha256(str(clips).encode()).hexdigest()[:16],
            seed=seed,
            simulated=real.simulated,
            classes=real.labels.names,
            ordered=real.labels.ordered,
            clips={
                clip: Truth(walk=walk.name, origin="synthetic" if walk.synthetic else "real", label=label)
                for clip, (walk, label) in zip(clips, rated, strict=True)
            },
        )
        write_json(folder / "key.json", key.model_dump())
        write_page(
            folder / "study.html",
            "study.html",
            study={"id": key.study, "clips": clips},
            labels=real.labels,
            simulated=real.simulated,
            tutorial=player([Panel(str(walk.label), [walk]) for walk in tutorial]),
            stage=player([Panel("", [])]),
        )
    log.info(
        f"Send {Path(out, 'study.html')} ({len(clips)} clips) to the raters. Keep {Path(out, 'key.json')} from them"
    )
    return Path(out, "study.html")

"""The whole product in one command, on simulated walks: simulate, train, generate, and write one page."""

import logging
from itertools import count
from pathlib import Path
from typing import Any

from gaitgen_ext.core.output import PathLike, check_writable, new_file
from gaitgen_ext.core.settings import merge
from gaitgen_ext.data.dataset import Dataset, load_dataset, write_dataset
from gaitgen_ext.data.simulator import simulate_dataset
from gaitgen_ext.experiments.baseline import start_template
from gaitgen_ext.metrics.donors import score_donors
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.metrics.generation import WALKS, generate_sets, score_generation
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.transfer import score_mixing
from gaitgen_ext.report.demo import demo_page
from gaitgen_ext.report.evaluation import log_verdict
from gaitgen_ext.runs.run import Run
from gaitgen_ext.training.train import train

STEPS = {"tokenizer": 500, "mask": 900, "residual": 300}
"""They are fixed, so that the page does not depend on how busy the machine is."""
_PEOPLE, _WALKS_PER_CLASS = 40, 3
_GENERATED_PER_CLASS, _REPEATS = 32, 4
log = logging.getLogger(__name__)


def run_demo(out: PathLike = "gaitgen-demo", seed: int = 0, **recipe: Any) -> Path:
    """Run the demo in the folder `out` and return its page. `recipe` is passed on to `train`.

    Run again, it resumes the training. It replaces no file: a page that would differ gets a new name.
    """
    out = Path(out)
    check_writable(out)
    data = _simulated(out / "simulated")
    if recipe.get("steps") is None and recipe.get("minutes") is None:
        steps = {"stages": {stage: {"steps": number} for stage, number in STEPS.items()}}
        recipe["overrides"] = merge(steps, recipe.get("overrides") or {})
    run = train(data, out / "run", model="gaitgen-plus", seed=seed, **recipe)
    log.info(f"Generating {_GENERATED_PER_CLASS} walks of each severity")
    walks = [
        walk
        for number, label in enumerate(run.labels.names)
        for walk in run.generate(label, count=_GENERATED_PER_CLASS, seconds=4, seed=seed + number)
    ]
    log.info("Checking the model against simulated people whom it has not seen")
    figures = _scores(run, data, seed)
    html = demo_page(run, data, walks, figures).encode()
    log_verdict(figures, [])
    for suffix in (f"-{number}" if number > 1 else "" for number in count(1)):
        page, generated = out / f"index{suffix}.html", out / f"generated{suffix}"
        if not page.exists() and not generated.exists():
            write_dataset(generated, walks, run.labels, simulated=True)
            with new_file(page) as scratch:
                scratch.write_bytes(html)
        if page.is_file() and page.read_bytes() == html:
            break
    log.info(f"Open {page.resolve()} in a browser. Everything on it stems from simulated walks")
    return page


def _scores(run: Run, data: Dataset, seed: int) -> Metrics:
    """Those of `evaluate`'s figures that the verdict rests on."""
    run, reference = remembering(run), Reference(data)
    generated = generate_sets(run, reference, _REPEATS, WALKS, seed)
    with_template = start_template(reference, generated.walks, True, seed)
    figures = score_generation(run, reference, _REPEATS, WALKS, seed, generated)
    return with_template(figures | score_mixing(run, reference) | score_donors(run, reference))


def _simulated(folder: Path) -> Dataset:
    if (folder / "dataset.json").is_file() and (data := load_dataset(folder)).source == "simulated":
        return data
    log.info(f"Simulating {_PEOPLE} people at four severities")
    return simulate_dataset(folder, _PEOPLE, _WALKS_PER_CLASS)

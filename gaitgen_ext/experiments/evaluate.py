"""`evaluate`: every metric of one run, as metrics.json and an offline report."""

import logging
from pathlib import Path

from gaitgen_ext.core.errors import require
from gaitgen_ext.core.output import PathLike, check_free, new_folder, write_json
from gaitgen_ext.data.dataset import DatasetLike
from gaitgen_ext.experiments.baseline import start_template
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.metrics.generation import REPEATS, generate_sets, score_generation, small_sample
from gaitgen_ext.metrics.metric import Metrics, Results, plain
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.tokenizer import encode_middles, latent_summaries, score_tokenizer
from gaitgen_ext.metrics.transfer import alpha_sweeps
from gaitgen_ext.report import evaluation
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.verdict import verdict
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import load

log = logging.getLogger(__name__)


def evaluate(
    run: PathLike | Run,
    data: DatasetLike,
    out: PathLike,
    split: str = "test",
    *,
    repeats: int = REPEATS,
    walks: int = 120,
    seed: int = 0,
    umap: bool = False,
    device: str | None = None,
) -> Metrics:
    """Score a run on the real walks of `split`, and write metrics.json, report.html and plots/ to `out`."""
    check_free(out)
    run = remembering(load(run, device))
    reference = Reference(data, split, run.fps).check(run)
    if umap:
        require("umap", "umap", "Without it, the latent maps use t-SNE")
    title = f"{run.name}, preset {run.preset or 'not recorded'}"
    log.info("Scoring %s, on %d %s walks", title, len(reference.held_out), split)
    generated = generate_sets(run, reference, repeats, walks, seed)
    with_template = start_template(reference, generated.walks, run.can_mix, seed)
    figures = score_generation(run, reference, repeats, walks, seed, generated)
    figures |= score_tokenizer(run, reference)
    latents = latent_summaries(encode_middles(run, reference.held_out, reference.window))
    if run.can_mix:
        blind = encode_middles(run, reference.held_out, reference.window, blind=True)
        latents["pathology, blind"] = latent_summaries(blind)["pathology"]
    sweeps = alpha_sweeps(run, reference) if run.can_mix else []
    figures, notes = with_template(figures), reference.caveats(run)
    with new_folder(out) as folder:
        write_json(folder / "metrics.json", plain(figures))
        document = Document(folder, reference.data.simulated or run.simulated)
        evaluation.add_figures(document, figures, reference, generated)
        evaluation.add_latents(document, latents, reference, umap)
        evaluation.add_sweeps(document, sweeps, reference)
        evaluation.add_examples(document, reference, generated)
        lead = (
            f"{evaluation.scored_on(reference)} against {repeats} sets of {len(generated.label) // repeats:,} "
            f"generated walks with the same labels, seed {seed}."
        )
        warnings = [*notes, *filter(None, [small_sample(reference, walks)])]
        document.write(f"Evaluation of {title}", lead, warnings, verdict(figures).html())
    evaluation.log_verdict(figures, notes)
    log.info("Wrote %s and metrics.json", Path(out) / "report.html")
    return Results(figures)

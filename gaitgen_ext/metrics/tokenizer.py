"""How well a run's tokenizer reconstructs walks and keeps motion and pathology apart. No transformer is used."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics import reconstruction
from gaitgen_ext.metrics.donors import score_donors
from gaitgen_ext.metrics.encoding import remembering
from gaitgen_ext.metrics.judge import statistics
from gaitgen_ext.metrics.metric import Metric, Metrics, class_scores, confusion, ratio
from gaitgen_ext.metrics.networks import Head
from gaitgen_ext.metrics.reference import Reference, draw
from gaitgen_ext.metrics.transfer import score_mixing
from gaitgen_ext.metrics.windows import middle
from gaitgen_ext.motion.unseen import seen_mask
from gaitgen_ext.runs.run import Latents, Run

_PROBE_WALKS, _PROBE_SEEDS = 600, 3
_ERRORS = {
    "mpjpe": (reconstruction.mpjpe, "mm"),
    "pa_mpjpe": (reconstruction.pa_mpjpe, "mm"),
    "accl": (reconstruction.accl, "mm/frame²"),
}


def score_tokenizer(run: Run, reference: Reference) -> Metrics:
    """Reconstruction and codebook use, and for a run that can mix, every measure of disentanglement."""
    reference = reference.check(run)
    run, walks = remembering(run), reference.held_out
    latents = run.encode_all(walks)
    rebuilt = run.decode_all(latents)
    totals = {name: _error_totals(name, walks, rebuilt, reference) for name in _ERRORS}
    frames = np.array([len(walk.features) for walk in walks])
    figures = {
        name: _pooled(1000 * totals[name], frames - 2 * (name == "accl"), unit) for name, (_, unit) in _ERRORS.items()
    }
    figures |= _codebook_use(run, latents)
    if run.can_mix:
        figures |= _disentanglement(run, reference, totals["mpjpe"], _error_without_motion(run, reference, latents))
        figures |= score_mixing(run, reference) | score_donors(run, reference)
    return reference.withhold(figures)


def encode_middles(run: Run, walks: Sequence[Walk], frames: int, blind: bool = False) -> list[Latents]:
    return run.encode_all([middle(walk, frames) for walk in walks], blind=blind)


def latent_summaries(latents: Sequence[Latents]) -> dict[str, np.ndarray]:
    """Per stream, each walk's latent as its mean and spread over time."""
    streams = ("motion",) if latents[0].pathology is None else ("motion", "pathology")
    series = {stream: [getattr(latent, stream) for latent in latents] for stream in streams}
    return {stream: np.array([np.r_[q.mean(axis=0), q.std(axis=0)] for q in series[stream]]) for stream in streams}


def _error_totals(name: str, walks: Sequence[Walk], rebuilt: Sequence[Walk], reference: Reference) -> np.ndarray:
    (error, _), seen = _ERRORS[name], seen_mask(reference.unseen)
    pairs = zip(walks, rebuilt, strict=True)
    return np.array([error(real.joints[:, seen], again.joints[:, seen]).sum() for real, again in pairs], float)


def _error_without_motion(run: Run, reference: Reference, latents: Sequence[Latents]) -> np.ndarray:
    try:
        alone = run.decode_all([replace(latent, motion=np.zeros_like(latent.motion)) for latent in latents])
    except GaitError:  # where the motion latent is the pose itself, no body is left, and PORE is undefined
        return np.full(len(latents), np.nan)
    return _error_totals("mpjpe", reference.held_out, alone, reference)


def _pooled(totals: np.ndarray, frames: np.ndarray, unit: str) -> Metric:
    return Metric.of_sample(lambda chosen: ratio(totals[chosen].sum(), frames[chosen].sum()), len(totals), unit)


def _codebook_use(run: Run, latents: Sequence[Latents]) -> Metrics:
    figures = {}
    for stream, size in run.codebook_sizes.items():
        tokens = np.concatenate([latent.tokens[stream] for latent in latents])
        used = np.mean([len(np.unique(layer[layer >= 0])) for layer in tokens.T])
        figures[f"codebook_use_{stream}"] = Metric(value=used / size, unit="share", count=len(latents))
    return figures


def _probe(run: Run, reference: Reference, blind: bool) -> dict[str, np.ndarray]:
    """The classes (probes, walks) that fresh probes read from each latent of the held-out walks.

    "stripped" is read from the walks decoded without their pathology, whatever the latent's coordinates hide.
    """

    def describe(walks: Sequence[Walk]) -> dict[str, np.ndarray]:
        latents = encode_middles(run, walks, reference.window, blind)
        if blind:
            return latent_summaries(latents)
        stripped = reference.profile(run.decode_all(latents, alpha=0)).clips
        return latent_summaries(latents) | {"stripped": statistics(stripped)}

    chosen = draw(reference.training_labels, _PROBE_WALKS, np.random.default_rng(0))
    known, unseen = describe([reference.training[index] for index in chosen]), describe(reference.held_out)
    labels, seeds, size = reference.training_labels[chosen], range(_PROBE_SEEDS), len(reference.training)
    return {stream: Head(known[stream], labels, True, seeds, size).predict(unseen[stream]) for stream in known}


def _disentanglement(run: Run, reference: Reference, error: np.ndarray, error_alone: np.ndarray) -> Metrics:
    truth, classes = reference.held_out_labels, len(reference.labels.names)
    read = {blind: _probe(run, reference, blind) for blind in (False, True)}

    def matrix(chosen: np.ndarray, stream: str, blind: bool = False) -> np.ndarray:
        return confusion(truth[chosen], read[blind][stream][:, chosen], classes)

    def probe(stream: str, score: str, blind: bool = False) -> Metric:
        counts = matrix(np.arange(len(truth)), stream, blind).tolist()
        return Metric.of_sample(
            lambda chosen: class_scores(matrix(chosen, stream, blind))[score], len(truth), "share", confusion=counts
        )

    def pore(chosen: np.ndarray) -> float:
        return (error_alone[chosen].sum() - error[chosen].sum()) / (error[chosen].sum() + 1e-8)

    def pmpg(chosen: np.ndarray, blind: bool = False) -> float:
        pathology, motion = (class_scores(matrix(chosen, stream, blind)) for stream in ("pathology", "motion"))
        return pathology["macro_f1"] - motion["macro_f1"]

    def ds(chosen: np.ndarray) -> float:
        terms = pore(chosen), pmpg(chosen)
        return math.sqrt(math.prod(terms)) if np.min(terms) >= 0 else math.nan

    return {
        "mpjpe_pathology": _pooled(1000 * error_alone, np.array([len(w.features) for w in reference.held_out]), "mm"),
        "pore": Metric.of_sample(pore, len(truth), "ratio"),
        "pmpg": Metric.of_sample(pmpg, len(truth), "F1 gap"),
        "pmpg_blind": Metric.of_sample(lambda chosen: pmpg(chosen, blind=True), len(truth), "F1 gap"),
        "ds": Metric.of_sample(ds, len(truth), "score"),
        "motion_probe": probe("motion", "accuracy"),
        "stripped_probe": probe("stripped", "accuracy"),
        "motion_f1": probe("motion", "macro_f1"),
        "motion_f1_blind": probe("motion", "macro_f1", blind=True),
        "pathology_f1": probe("pathology", "macro_f1"),
        "pathology_f1_blind": probe("pathology", "macro_f1", blind=True),
    }

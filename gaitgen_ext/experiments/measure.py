"""Clinical gait features as a table, and the agreement of two recordings of the same walks. See docs/measure.md."""

import logging
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, check_free, new_file, write_csv
from gaitgen_ext.data.dataset import DatasetLike, load_dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.agreement import bland_altman, icc
from gaitgen_ext.metrics.metric import Metric, defined_mean
from gaitgen_ext.motion import cycle, events, gait, unseen

_IN_METRES = {
    "speed_m_s": "speed",
    "step_length_m": "step_length",
    "stride_length_m": "stride_length",
    "step_width_m": "step_width",
}
UNITS = gait.UNITS | {column: gait.UNITS[feature].replace("L", "m") for column, feature in _IN_METRES.items()}
UNITS |= cycle.UNITS
_IDENTITY = ("walk", "participant", "label", "split", "origin")
_STRAIGHT_ENOUGH = 0.9
log = logging.getLogger(__name__)


def measure(data: DatasetLike, out: PathLike | None = None, curves: PathLike | None = None) -> pd.DataFrame:
    """One row of features for each walk, also written to the CSV file `out` if one is named.

    The CSV file `curves` gets each walk's hip, knee and ankle angles over the gait cycle.
    """
    data = load_dataset(data)
    files = [check_free(file).resolve() for file in (out, curves) if file is not None]
    if len(set(files)) < len(files):
        raise GaitError(f"the features and the curves cannot both be written to {out}")
    if not data:
        raise GaitError(f"no walk of {data.root} is chosen")
    walks = tqdm(data, desc="Measuring", unit="walk", leave=False, disable=None)
    measured, angles = [], []
    for walk in walks:
        strides = cycle.strides(walk.joints, walk.fps, walk.notes.get(events.NOTE), walk.unseen)
        measured.append(_row(walk, strides, data.simulated))
        angles += _curve_rows(measured[-1], strides) if curves is not None else []
    table = pd.DataFrame(measured)
    if table.score.isna().all():
        del table["score"]
    if lacking := unseen.describe({name for record in data.records for name in record.unseen}):
        log.info(f"Features that need a walk's {lacking} are empty where its recording lacks them")
    for label, rows in table.groupby(table.label.fillna("unlabelled")):
        if len(stepless := rows.walk[rows.strikes < 2]):
            log.info(f"Class {label}: {len(stepless)} of {len(rows)} walks have no step to measure ({_some(stepless)})")
    if len(turning := table.walk[table.straightness < _STRAIGHT_ENOUGH]):
        log.info(f"Not straight, and sharp turns mislead until `prepare` cuts the turns out: {_some(turning)}")
    if curves is not None:
        _save(pd.DataFrame(angles, columns=[*_IDENTITY, "side", "joint", "strides", *map(str, cycle.PERCENT)]), curves)
    return _save(table, out)


def measure_agreement(data: DatasetLike, other: DatasetLike, out: PathLike | None = None) -> pd.DataFrame:
    """One row for each feature: how `data` agrees with `other`, over the walks that have the same name in both."""
    pair = load_dataset(data), load_dataset(other)
    if out is not None:
        check_free(out)
    names = [{record.name for record in side.records} for side in pair]
    if len(shared := names[0] & names[1]) < 2:
        raise GaitError(f"{pair[0].root} and {pair[1].root} share {len(shared)} walk names; agreement needs 2 or more")
    for side, own in zip(pair, names, strict=True):
        if alone := sorted(own - shared):
            log.info(f"Only in {side.root}, and left out: {_some(alone)}")
    tables = [measure(side.where(lambda record: record.name in shared)).sort_values("walk") for side in pair]
    first, second = (table.set_index("walk").participant for table in tables)
    people = first.fillna(second).fillna(first.index.to_series()).to_numpy()  # a walk of nobody's is its own person
    rows = [_agreement(feature, np.column_stack([table[feature] for table in tables]), people) for feature in UNITS]
    origin = " against ".join("/".join(table.origin.unique()) for table in tables)
    return _save(pd.DataFrame(rows).assign(origin=origin), out)


def class_means(table: pd.DataFrame) -> pd.DataFrame:
    """The six clinical features and the cadence of a `measure` table, averaged by class."""
    return table.groupby(table.label.fillna("unlabelled"))[[*gait.CLINICAL, "cadence"]].mean()


def _row(walk: Walk, strides: list[cycle.Stride], simulated: bool) -> dict[str, Any]:
    features = walk.gait_features()
    # A model's walk, or one that arrived as ready features, has only the uniform skeleton's size.
    leg = math.nan if walk.synthetic or walk.scale == 1 else gait.leg_length(walk.joints) * walk.scale
    metres = {column: features[feature] * leg for column, feature in _IN_METRES.items()}
    # The paper measures a step between the ankles while the trailing heel is up. From heel to heel, as a clinic
    # measures, a left and a right step add up to a stride.
    stride, one_step = metres["stride_length_m"], metres["speed_m_s"] * features["step_time"]
    metres["step_length_m"] = one_step if math.isnan(stride) else stride / 2
    origins = ("simulated", "generated from simulated") if simulated else ("recorded", "generated")
    sources = {"marked" if stride.marked else "estimated" for stride in strides}
    row = {
        "walk": walk.name,
        "participant": walk.participant,
        "label": walk.label,
        "score": walk.score,
        "split": walk.split,
        "origin": origins[walk.synthetic],
        "seconds": len(walk.features) / walk.fps,
        "strikes": len(gait.heel_strikes(walk.joints, walk.fps).frames),
        "straightness": gait.straightness(walk.joints, walk.fps),
        **features,
        "leg_length_m": leg,
        **metres,
        "strides": len(strides),
        "events": " and ".join(sorted(sources)) or None,
        **cycle.cycle_features(strides),
    }
    return row | {f"{title} (table)" if title in row else title: value for title, value in walk.columns.items()}


def _curve_rows(row: dict[str, Any], strides: list[cycle.Stride]) -> list[list[Any]]:
    return [
        [*map(row.get, _IDENTITY), name, joint, sum(stride.side == side for stride in strides), *curve.round(2)]
        for side, (name, curves) in enumerate(zip(cycle.SIDES, cycle.mean_curves(strides), strict=True))
        for joint, curve in zip(cycle.ANGLES, curves, strict=True)
        if np.isfinite(curve).all()
    ]


def _agreement(feature: str, values: np.ndarray, people: np.ndarray) -> dict[str, Any]:
    """One person's walks are alike, so the interval resamples people. A single person's resamples their walks."""
    defined = np.isfinite(values).all(axis=1)
    values, people = values[defined], people[defined]
    first, second = values.T
    groups = [values[people == person] for person in np.unique(people)]
    groups = groups if len(groups) > 1 else list(values[:, None])
    reliability = Metric.of_sample(lambda chosen: icc(np.concatenate([groups[i] for i in chosen])), len(groups))
    return {
        "feature": feature,
        "unit": UNITS[feature],
        "pairs": len(values),
        "mean": defined_mean(first),
        "mean_other": defined_mean(second),
        "icc": reliability.value,
        **dict(zip(("icc_low", "icc_high"), reliability.interval or (math.nan, math.nan), strict=True)),
        **dict(zip(("bias", "limit_low", "limit_high"), bland_altman(first, second), strict=True)),
        "mean_absolute_error": defined_mean(np.abs(first - second)),
    }


def _some(names: Collection[str]) -> str:
    return ", ".join(list(names)[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _save(table: pd.DataFrame, out: PathLike | None) -> pd.DataFrame:
    if out is not None:
        with new_file(out) as scratch:
            cells = table.round(5).astype(object).where(table.notna(), "")
            write_csv(scratch, list(table), cells.itertuples(index=False))
        log.info(f"Wrote {len(table):,} rows to {out}")
    return table

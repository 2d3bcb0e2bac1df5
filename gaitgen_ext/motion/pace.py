"""A walk's pace on the stride clock: how to read it, and how to change it so that the whole stride follows.

A longer step needs a wider swing of the legs, and a turn a lean. How much is learned from real strides, by regression.
The change is linear in them, and so the feet stay as planted as they were.
"""

import numpy as np

from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.clock import DURATION, PHASE, POINTS, seconds
from gaitgen_ext.motion.template import (
    ANKLES_AHEAD,
    CHANNELS,
    FORWARD,
    LEGS_AHEAD,
    TERMS,
    WAVES,
    render,
    rest_of,
)

STRIDE_TIME, STEP, TURN = 0, 1, 2
READERS = np.zeros((6, TERMS, CHANNELS))
"""The values that make up the pace, each a linear function of a template. The last three are a limp's."""
READERS[STRIDE_TIME, 0, DURATION] = READERS[STEP, 0, FORWARD] = READERS[TURN, 0, ft.YAW] = 1
READERS[3, 1, DURATION] = READERS[4, 2, DURATION] = 1  # one step takes longer than the other
READERS[5, 0, ANKLES_AHEAD] = 1, -1  # one step is longer than the other

_SLIGHT = np.array([0.01, 0.01, 1e-4, 0.01, 0.01, 0.002])
"""For each value, a change that is small beside those between real walks."""
_MOST_QUICKER = 1.2
"""The largest factor on the cadence for the sake of a speed. A walk that hesitates would otherwise be raced."""


def of_template(templates: np.ndarray) -> np.ndarray:
    """(..., TERMS, CHANNELS) to (..., paces)."""
    return np.tensordot(templates, READERS, ((-2, -1), (1, 2)))


def effects(deviations: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(paces, TERMS, CHANNELS): the change of a template for one unit of each value, while the others stay.

    `deviations` are templates less their class's mean. Where they never vary in a value, it changes alone, but for the
    step, which stretches the `mean` stride of the legs.
    """
    alone = READERS.copy()
    alone[STEP, :, FORWARD], alone[STEP][1:, LEGS_AHEAD] = mean[:, FORWARD], mean[1:, LEGS_AHEAD]
    alone[STEP, 0, FORWARD] = max(mean[0, FORWARD], 1e-3)
    examples = np.concatenate([deviations / np.sqrt(len(deviations)), _SLIGHT[:, None, None] * alone])
    return np.tensordot(np.linalg.pinv(of_template(examples)), examples, 1)


def controls_of(templates: np.ndarray) -> np.ndarray:
    """(walks, 3): speed in m/s, steps a minute, and degrees a second to the left."""
    return np.array([_controls(stride) for stride in WAVES @ templates])


def _controls(stride: np.ndarray) -> tuple[float, float, float]:
    time = seconds(stride).sum()
    return (
        np.hypot(*stride[:, ft.ROOT_STEP].sum(axis=0)) / time,
        120 / time,
        np.degrees(-2 * stride[:, ft.YAW].sum()) / time,
    )


def steer(
    rows: np.ndarray, effects: np.ndarray, speed: float | None, cadence: float | None, turn: float | None
) -> np.ndarray:
    """A clocked walk that starts towards +z, at this speed, cadence and turn. Without a `turn` it goes straight.

    A speed alone is reached as people reach it, by cadence and step length alike. Pauses stay, and do not count.
    """
    rows, phase = rows.copy(), np.rint(rows[:, PHASE]).astype(int) % POINTS
    rows[0, ft.YAW], rest = rows[1, ft.YAW], rest_of(rows)
    # Each place in the stride counts equally, however the walk is cut off.
    walking = 1.001 - rest
    weights = (phase == np.arange(POINTS)[:, None]) * walking
    weights = weights[weights.any(axis=1)] / weights.sum(axis=1, keepdims=True)[weights.any(axis=1)]
    for attempt in range(3 if speed or cadence else 1):
        stride = weights @ rows
        stride = np.resize(stride, (POINTS, stride.shape[1]))
        own_speed, own_cadence, _ = _controls(stride)
        faster = speed / max(own_speed, 1e-3) if speed else 1
        quicker = cadence / own_cadence if cadence else 1 if attempt else min(np.sqrt(faster), _MOST_QUICKER)
        change = np.zeros(len(READERS))
        change[STRIDE_TIME] = -np.log(quicker)
        change[STEP] = stride[:, FORWARD].mean() * (min(faster / quicker, 3) - 1) if speed else 0
        change[TURN] = -np.radians(turn or 0) * 60 / (own_cadence * quicker) / POINTS - stride[:, ft.YAW].mean()
        rows[:, :CHANNELS] += render(np.tensordot(change, effects, 1), phase, rest)
    rows[:, ft.YAW.start] = -np.radians(turn or 0) * np.roll(seconds(rows), 1) / 2
    rows[0, ft.YAW] = 0
    return rows

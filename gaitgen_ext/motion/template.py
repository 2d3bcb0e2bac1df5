"""A walk's template: its mean stride on the clock, as a few harmonics of the phase for each channel.

A template is an array (`TERMS`, `CHANNELS`). Row 0 is the mean posture and pace, and the others are the cosine and sine
of each harmonic. What a template leaves of a walk is the residual: how each stride differs from the mean one.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.clock import PHASE, POINTS
from gaitgen_ext.motion.skeleton import pair

HARMONICS = 6
TERMS, CHANNELS = 1 + 2 * HARMONICS, PHASE

_ANGLES = 2 * np.pi * np.outer(np.arange(POINTS) / POINTS, np.arange(1, HARMONICS + 1))
WAVES = np.column_stack([np.ones(POINTS), *np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=2).reshape(POINTS, -1).T])
"""(POINTS, TERMS): each term's value at each place in the stride."""
STANDING = np.zeros((TERMS, CHANNELS))
"""1 for what remains of a template while its walker stands still: the mean posture, but no swing and no travel."""
STANDING[0], STANDING[0, ft.ROOT_STEP] = 1, 0

_RIDGE = 0.05
"""The prior counts as much as this many points, which is enough to fill in a stride that a short walk lacks."""
_PAUSE = 7 * POINTS // 8
"""The shortest rest, in points. A lame leg may hold still for over half a stride."""
_WALKING = 0.4
"""Legs that swing by less than this share of their usual swing are coming to rest."""
_SMALLEST_SWING = 0.08  # m


def columns_of(*joints: int) -> np.ndarray:
    """The (joints, 3) columns that hold these joints' x, y and z. The pelvis has none."""
    return ft.POSITIONS.start + 3 * (np.array(joints)[:, None] - 1) + np.arange(3)


ANKLES_AHEAD = columns_of(*pair("ankle"))[:, 2]
LEGS_AHEAD = columns_of(*pair("knee"), *pair("ankle"), *pair("foot"))[:, 2]
FORWARD = ft.ROOT_STEP.stop - 1

SCALES = np.ones(CHANNELS)
"""Factors that make a template's channels comparable to the joints' metres, by how much each shows in a stride."""
SCALES[ft.YAW], SCALES[ft.ROOT_STEP] = 30, 12


class Strides(NamedTuple):
    """A clocked walk, taken apart."""

    template: np.ndarray
    rest: np.ndarray
    """(points,): 0 while walking and 1 while standing or frozen."""
    residual: np.ndarray
    """(points, CHANNELS). Its first row holds the starting heading."""
    phase: np.ndarray
    """(points,): whole places in the stride."""


def take_apart(rows: np.ndarray, prior: np.ndarray | None = None) -> Strides:
    """Fit a clocked walk's template. Where the walk says nothing of it, as when nobody steps, it is the `prior`."""
    values, phase = rows[:, :CHANNELS].astype(np.float64), np.rint(rows[:, PHASE]).astype(int) % POINTS
    values[0, ft.YAW] = values[1, ft.YAW]
    rest = rest_of(values)
    prior = STANDING * values.mean(axis=0) if prior is None else prior
    left = values - render(prior, phase, rest)
    swinging = WAVES[phase] * (1 - rest[:, None])
    change = _ridge(np.column_stack([np.ones(len(rest)), swinging[:, 1:]]), left)
    change[:, ft.ROOT_STEP] = _ridge(swinging, left[:, ft.ROOT_STEP])
    template = prior + change
    return Strides(template, rest, rows[:, :CHANNELS] - render(template, phase, rest), phase)


def put_together(strides: Strides) -> np.ndarray:
    return np.column_stack([render(strides.template, strides.phase, strides.rest) + strides.residual, strides.phase])


def render(template: np.ndarray, phase: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The template's value (points, CHANNELS) at each point."""
    return (WAVES @ template)[phase] * (1 - rest[:, None]) + rest[:, None] * (STANDING * template)[0]


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(TERMS), inputs.T @ targets)


def rest_of(values: np.ndarray) -> np.ndarray:
    """From how far the ankles pass each other within most of a stride, beside how far they do in this walk at most."""
    lead = gaussian_filter1d(values[:, ANKLES_AHEAD[0]] - values[:, ANKLES_AHEAD[1]], 1, mode="nearest")
    size = min(_PAUSE, len(lead))
    swings = np.ptp(sliding_window_view(lead, size), axis=1)
    least = sliding_window_view(np.pad(swings, size - 1, "edge"), size).min(axis=1)  # of the windows that hold a point
    rest = 1 - least / (_WALKING * max(swings.max(), _SMALLEST_SWING))
    return gaussian_filter1d(rest.clip(0, 1), 2, mode="nearest")

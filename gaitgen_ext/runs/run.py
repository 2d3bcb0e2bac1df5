"""A trained model as users meet it: walks in, walks out."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.dataset import UnseenField, labelled, safe_name
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.overlap import traces_of
from gaitgen_ext.data.provenance import Seen, Trace
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.models.base import Controls, DataSpec, Model, Streams
from gaitgen_ext.motion import features as ft
from gaitgen_ext.motion.skeleton import NAMES
from gaitgen_ext.motion.unseen import Unseen, describe
from gaitgen_ext.nn.hardware import put
from gaitgen_ext.nn.vocabulary import FREE, PHASE, Tokens
from gaitgen_ext.runs.timeline import ClockInfo, Frames, Strides

log = logging.getLogger(__name__)

_CPU_WALKS, _GPU_WALKS = 96, 1024
"""How many are generated at once."""


class RunInfo(Settings):
    """What a run knows of its data."""

    labels: LabelSet
    fps: PositiveFloat
    hip_order: ft.HipOrder
    simulated: bool = False
    preset: str | None = None
    """The preset's name, or its file's name without the folder. None if the run does not record it."""
    trained_on: tuple[Trace, ...] = ()
    """The people and recordings behind the training walks, and behind the weights that the run started from."""
    participants: dict[str, list[str]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """What format 1 has in place of `trained_on`: for each salt, the hashes of the ids as they were spelled."""
    mean: list[float] = Field(min_length=ft.WIDTH, max_length=ft.WIDTH)
    std: list[PositiveFloat] = Field(min_length=ft.WIDTH, max_length=ft.WIDTH)
    bones: list[PositiveFloat] | None = Field(default=None, min_length=len(NAMES) - 1, max_length=len(NAMES) - 1)
    """The bone lengths that all training walks share, if they do. Decoded poses are held to them."""
    clock: ClockInfo | None = None
    """For a run on the stride clock."""
    unseen: UnseenField = ()
    """The joints that the training walks lack, and so everything that the run makes."""

    @property
    def spec(self) -> DataSpec:
        rows, rate = (self.clock, self.clock.points_per_second) if self.clock else (self, self.fps)
        return DataSpec(self.labels, rate, np.array(rows.mean, np.float32), np.array(rows.std, np.float32))

    @property
    def traces(self) -> tuple[Trace, ...]:
        spelled = (
            Trace(salt=salt, people=frozenset(ids), exact_spelling=True) for salt, ids in self.participants.items()
        )
        return (*self.trained_on, *spelled)

    def including(self, other: "RunInfo") -> Self:
        """For a run that takes over weights from `other`, and with them whatever those were trained on."""
        new = tuple(trace for trace in other.traces if trace not in self.traces)
        return self.model_copy(update={"trained_on": self.trained_on + new})


def _per_walk(name: str, factor: float | Sequence[float], walks: int) -> np.ndarray:
    if not np.isfinite(factor).all() or np.size(factor) not in (1, walks):
        raise GaitError(f"{name} must be finite, and one number or one for each of the {walks} walks, not {factor}")
    return np.broadcast_to(factor, walks)


@dataclass(frozen=True, eq=False)
class Latents:
    """A walk's quantized latents, float32 (steps, channels)."""

    motion: np.ndarray = field(repr=False)
    pathology: np.ndarray | None = field(repr=False)
    """None for a single-stream model."""
    frames: int
    label: str | None = None
    name: str = "decoded"
    tokens: Tokens = field(default_factory=dict, repr=False)
    """For reading only: decoding uses the latents."""
    made_from: tuple[Trace, ...] = field(default=(), repr=False)
    """The walk that was encoded, which whatever is decoded from these latents carries."""
    unseen: Unseen = field(default=(), repr=False)
    score: float | None = None


class Run:
    def __init__(self, model: Model, info: RunInfo, finished: Sequence[str]) -> None:
        """`finished` names the stages that have been trained."""
        self.model, self.info, self.finished = model.eval(), info, tuple(finished)
        self.name, self.config, self.codebook_sizes = model.config.model, model.config, model.codebook_sizes
        self.labels, self.fps, self.hip_order, self.simulated = info.labels, info.fps, info.hip_order, info.simulated
        self.mean, self.std = np.array(info.mean, np.float32), np.array(info.std, np.float32)
        if model.config.clock != bool(info.clock):
            raise GaitError("`clock` cannot be changed once a run is trained")
        about = model, info.fps, info.hip_order, info.bones
        self._timeline = Strides(*about, info.clock) if info.clock else Frames(*about)
        self.can_mix, self.frames_per_token = "pathology" in model.streams, model.frames_per_token
        self.preset, self.unseen, self._traces = info.preset, info.unseen, info.traces
        self._noted: set[Unseen] = set()

    def __repr__(self) -> str:
        return f"Run({self.name!r}, preset={self.preset!r}, labels={self.labels.names}, fps={self.fps:g})"

    @cached_property
    def seen(self) -> Seen:
        return Seen(self._traces)

    def trained_on(self, participant: str | None) -> bool:
        """Whether this person's walks, or walks made from them, were trained on. The id's spelling does not matter."""
        return participant is not None and self.seen.has_person(participant)

    def generate(
        self,
        label: str | float,
        count: int = 1,
        seconds: float = 4,
        seed: int = 0,
        *,
        speed: float | None = None,
        cadence: float | None = None,
        turn: float | None = None,
        mirror: bool = False,
    ) -> list[Walk]:
        """New walks of one label. In an ordered label set, it may lie between two scores or anywhere on a scale.

        `speed` is in m/s, `cadence` in steps a minute, and `turn` in degrees a second to the left. `mirror` exchanges
        left and right, which gives a one-sided gait on the other side.
        """
        limits.check(count, limits.WALKS, "walks in one request")
        if count < 1:
            raise GaitError(f"count must be at least 1, not {count}")
        frames = [self.frames_in(seconds)] * count
        return list(self.sample([label] * count, frames, seed, speed=speed, cadence=cadence, turn=turn, mirror=mirror))

    def frames_in(self, seconds: float) -> int:
        limits.check(seconds * self.fps, limits.FRAMES, "frames in one walk")
        if not seconds * self.fps >= 2:
            raise GaitError(f"{seconds:g} s is less than 2 frames at {self.fps:g} fps")
        return round(seconds * self.fps)

    def sample(
        self, labels: Sequence[str | float], frames: Sequence[int], seed: int = 0, *, mirror: bool = False, **asked: Any
    ) -> Iterator[Walk]:
        """One new walk per label and length, made a batch at a time on demand. Keywords as in `generate`."""
        self._require_all_stages()
        limits.check(len(labels), limits.WALKS, "walks in one request")
        limits.check(max(frames, default=0), limits.FRAMES, "frames in one walk")
        if len(labels) != len(frames) or min(frames, default=2) < 2 or seed < 0:
            raise GaitError("each label needs a length of at least 2 frames, and the seed must not be negative")
        controls = Controls(**asked)
        for label in dict.fromkeys(labels):
            self.model.check_controls(self.labels.weights(label), controls)
        requests = enumerate(zip(labels, frames, strict=True))
        at_once = _CPU_WALKS if self.model.device.type == "cpu" else _GPU_WALKS
        size = max(1, min(at_once, limits.FRAMES // max(frames, default=1)))
        batches = iter(lambda: list(islice(requests, size)), [])
        return (walk for batch in batches for walk in self._sample(batch, seed, controls, mirror))

    def _sample(self, batch: list[tuple[int, Any]], seed: int, controls: Controls, mirror: bool) -> Iterator[Walk]:
        weights = np.stack([self.labels.weights(label) for _, (label, _) in batch])
        lengths = [max(frames, limits.MIN_FRAMES) for _, (_, frames) in batch]
        steps = [self._timeline.steps(*request, controls) for request in zip(lengths, weights, strict=True)]
        streams = self.model.generate(weights, steps, [np.random.default_rng([seed, index]) for index, _ in batch])
        notes = {name: float(value) for name, value in controls._asdict().items() if value is not None}
        if mirror and controls.turn:  # the walk is to turn as asked once it is mirrored
            controls = controls._replace(turn=-controls.turn)
        for (index, (label, frames)), length, rows in zip(
            batch, lengths, self.model.decode_clips(streams), strict=True
        ):
            rows = self.model.steer(rows, controls, length / self.fps)
            walk = self._labelled(rows, frames, label, suffix=f"_{index:05d}")
            if mirror:
                walk = replace(
                    walk, features=ft.mirrored(walk.features, self.hip_order), notes={**walk.notes, "mirror": True}
                )
            yield replace(walk, notes=walk.notes | notes)

    def encode(self, walk: Walk) -> Latents:
        return self.encode_all([walk])[0]

    def encode_all(self, walks: Iterable[Walk], blind: bool = False) -> list[Latents]:
        """With `blind`, the encoder is given one fixed label for all walks, and silences no pathology latent."""
        self._require_stages("encode", self.model.stages()[0].part)
        walks = [self._at_own_rate(walk) for walk in walks]
        if not walks:
            return []
        self._say_what_is_lost(walks)
        walks = [labelled(walk, self.labels) if self.labels.continuous else walk for walk in walks]
        clips = [self._normalise(walk) for walk in walks]
        names = [self._label_of(walk, clip) for walk, clip in zip(walks, clips, strict=True)]
        given = [0 if blind or not self.can_mix else self.labels.index(name) for name in names]
        encoded = self.model.encode_clips(clips, np.eye(len(self.labels.classes), dtype=np.float32)[given], blind)
        salt = self._traces[0].salt if self._traces else ""
        return [
            Latents(
                streams["motion"],
                streams.get("pathology"),
                len(walk.features),
                name,
                walk.name,
                tokens,
                traces_of([walk], salt),
                walk.unseen,
                walk.score,
            )
            for walk, name, (streams, tokens) in zip(walks, names, encoded, strict=True)
        ]

    def decode(self, latents: Latents, alpha: float = 1.0) -> Walk:
        return self.decode_all([latents], alpha)[0]

    def decode_all(self, latents: Sequence[Latents], alpha: float | Sequence[float] = 1.0) -> list[Walk]:
        """`alpha` scales the pathology latent: one value, or one per walk."""
        decoded = zip(latents, self._decoded(latents, _per_walk("alpha", alpha, len(latents))), strict=True)
        return [self._walk(rows, one.frames, one.name, one.label, one.score, one) for one, rows in decoded]

    def _decoded(self, latents: Sequence[Latents], alphas: Iterable[float]) -> list[np.ndarray]:
        streams: list[Streams] = [
            {"motion": one.motion, **({} if one.pathology is None else {"pathology": alpha * one.pathology})}
            for one, alpha in zip(latents, alphas, strict=True)
        ]
        with np.errstate(all="ignore"):  # an absurd alpha is reported once the walk is checked
            return self.model.decode_clips(streams)

    def mix(self, motion: Walk, pathology: Walk, alpha: float = 1.0) -> Walk:
        """Mix-and-Match: one walk's motion and length, with another's label and `alpha` times its pathology."""
        return self.mix_all([motion], [pathology], alpha)[0]

    def mix_all(
        self,
        motions: Sequence[Walk],
        pathologies: Sequence[Walk],
        alpha: float | Sequence[float] = 1.0,
        keep: float | Sequence[float] = 0.0,
    ) -> list[Walk]:
        """`keep` is the share of each motion donor's own pathology that stays beside the other's."""
        self.require_two_streams()
        factors = _per_walk("alpha", alpha, len(motions)), _per_walk("keep", keep, len(motions))
        mixed, notes = [], []
        for a, b, scale, kept in zip(self.encode_all(motions), self.encode_all(pathologies), *factors, strict=True):
            assert a.pathology is not None and b.pathology is not None
            given = b.pathology[np.arange(len(a.motion)) % len(b.pathology)]
            pathology = scale * (given if a.label == b.label else self.model.lend(given, a.motion)) + kept * a.pathology
            both = replace(
                a, name=f"{a.name}+{b.name}", made_from=a.made_from + b.made_from, unseen=a.unseen + b.unseen
            )
            mixed.append(replace(both, pathology=pathology, label=b.label, score=b.score))
            shares = {"alpha": float(scale), **({"keep": float(kept)} if kept else {})}
            notes.append({"motion": a.name, "pathology": b.name, **shares})
        return [replace(walk, notes=own) for walk, own in zip(self.decode_all(mixed), notes, strict=True)]

    def relabel(self, walk: Walk, label: str | float, seed: int = 0) -> Walk:
        """The same walk at another label, with no donor: its motion stays and its pathology is generated."""
        self.require_two_streams()
        latents = self.encode(walk)
        if latents.tokens:
            tokens = {**latents.tokens, "pathology": np.full_like(latents.tokens["pathology"], FREE)}
            streams = self._complete(tokens, label, seed)
        else:  # a model without tokens has no way to hold the motion fixed, so it draws a whole walk
            request = self.labels.weights(label)[None], [len(latents.motion)], [np.random.default_rng(seed)]
            streams = {**self.model.generate(*request)[0], "motion": latents.motion}
        rows = self.model.decode_clips([streams])[0]
        return self._labelled(rows, latents.frames, label, f"{walk.name}_as_", source=latents)

    def regenerate(self, walk: Walk, start: int, stop: int, seed: int = 0) -> Walk:
        """The walk with frames `start` to `stop` - 1 drawn anew.

        The result has the run's frame rate, and its notes["frames"] is that range there, in whole tokens.
        """
        if not 0 <= start < stop <= len(walk.features):
            raise GaitError(f"frames {start} to {stop} are not a range within the {len(walk.features)} of {walk.name}")
        latents = self.encode(walk)
        original = self._decoded([latents], [1.0])[0]
        starts, pace = self._timeline.starts(original), latents.frames / len(walk.features)
        last = min(int(np.searchsorted(starts, stop * pace)), len(starts) - 1)
        steps = slice(min(int(np.searchsorted(starts, start * pace, "right")), last) - 1, last)
        tokens = {name: ids.copy() for name, ids in latents.tokens.items()}
        for name in tokens.keys() - {PHASE, *self.model.pooled_streams}:
            tokens[name][steps] = FREE
        label = latents.label if latents.score is None else self.labels.nearest(str(latents.score))
        rows = self.model.decode_clips([self._complete(tokens, label, seed)])[0]
        rows = self._timeline.in_time(rows, original, steps)
        edited = self._walk(rows, latents.frames, f"{walk.name}_edited", latents.label, latents.score, latents)
        used = [math.floor(starts[steps.start]), min(math.ceil(starts[steps.stop]), latents.frames)]
        return replace(edited, notes={"frames": used})

    def _complete(self, tokens: Tokens, label: str | float | None, seed: int) -> Streams:
        self._require_all_stages()
        if label is None:
            raise GaitError(f"the walk needs one of the labels {', '.join(self.labels.names)} to be edited")
        streams = self.model.complete(self.labels.weights(label)[None], [tokens], [np.random.default_rng(seed)])
        if streams is None:
            raise GaitError(f"{self.name} cannot edit walks")
        return streams[0]

    def _at_own_rate(self, walk: Walk) -> Walk:
        return walk if math.isclose(walk.fps, self.fps, rel_tol=0.01) else walk.at_rate(self.fps)

    def _say_what_is_lost(self, walks: Sequence[Walk]) -> None:
        for unseen, name in {walk.unseen: walk.name for walk in walks}.items():
            if unseen != self.unseen and unseen not in self._noted:
                self._noted.add(unseen)
                lacking = describe(self.unseen + unseen)
                log.info("%s and the run differ in their joints, so what is made of it has no %s", name, lacking)

    def _normalise(self, walk: Walk) -> np.ndarray:
        walk.check()
        return self._timeline.rows(walk.with_hip_order(self.hip_order).without(self.unseen).features)

    def _label_of(self, walk: Walk, clip: np.ndarray) -> str | None:
        if walk.label is not None or not self.can_mix:
            return walk.label
        with torch.no_grad():
            scores = self.model.classify(put(clip[None], self.model.device))
        if scores is None:
            raise GaitError(f"{walk.name} has no label, and this run needs one of: {', '.join(self.labels.names)}")
        label = self.labels.names[int(scores.argmax())]
        log.info("%s has no label; the run reads it as %r", walk.name, label)
        return label

    def _labelled(
        self,
        rows: np.ndarray,
        frames: int,
        label: str | float,
        prefix: str = "",
        suffix: str = "",
        source: Latents | None = None,
    ) -> Walk:
        """A walk between two scores has the nearer as its label, and the request in notes["severity"]."""
        if (score := self.labels.score(label)) is not None:
            band = self.labels.names[self.labels.index(label)]
            return self._walk(rows, frames, f"{prefix}{score:g}{suffix}", band, score, source)
        weights = self.labels.weights(label)
        nearest, between = self.labels.names[int(weights.argmax())], weights.max() < 1
        walk = self._walk(rows, frames, f"{prefix}{label if between else nearest}{suffix}", nearest, None, source)
        return replace(walk, notes={"severity": float(label)}) if between else walk

    def _walk(
        self, rows: np.ndarray, frames: int, name: str, label: str | None, score: float | None, source: Latents | None
    ) -> Walk:
        """`source` is what the rows were made from, whose people and whose lack of joints the walk inherits."""
        if not np.isfinite(rows).all():
            raise GaitError(f"{name} decodes to NaN or infinity: alpha or the latents are far out of range")
        features = self._timeline.features(rows, frames, label)
        donors, unseen = (source.made_from, source.unseen) if source else ((), ())
        traces = tuple(dict.fromkeys(self._traces + donors))
        walk = Walk(safe_name(name), features, self.fps, label, hip_order=self.hip_order, synthetic=True)
        return replace(walk, made_from=traces, score=score, simulated=self.simulated, label_set=self.labels).without(
            self.unseen + unseen
        )

    def require_two_streams(self) -> None:
        if not self.can_mix:
            raise GaitError(f"{self.name} has a single latent stream, so it has no pathology latent to exchange")

    def _require_all_stages(self) -> None:
        self._require_stages("generate")

    def _require_stages(self, purpose: str, part: str | None = None) -> None:
        stages = [stage.name for stage in self.model.planned_stages() if part in (None, stage.part)]
        if missing := [name for name in stages if name not in self.finished]:
            raise GaitError(f"the run cannot {purpose} until `train` has finished its stages {', '.join(missing)}")

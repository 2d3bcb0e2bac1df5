"""Encoding each real walk once, although many figures start from its latents."""

from collections.abc import Iterable
from copy import copy

from gaitgen_ext.data.walk import Walk
from gaitgen_ext.runs.run import Latents, Run


def remembering(run: Run) -> Run:
    """The same run, with a cache of latents. It knows a walk by its name, label and features."""
    known: dict[tuple[str, str, int, bool], Latents] = {}

    def encode_all(walks: Iterable[Walk], blind: bool = False) -> list[Latents]:
        keyed = [((walk.name, walk.label_text, hash(walk.features.tobytes()), blind), walk) for walk in walks]
        new = {key: walk for key, walk in keyed if key not in known}
        known.update(zip(new, run.encode_all(list(new.values()), blind), strict=True))
        return [known[key] for key, _ in keyed]

    twin = copy(run)
    twin.encode_all = encode_all  # type: ignore[method-assign]
    return twin

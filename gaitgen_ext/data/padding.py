"""Walks of different lengths as one batch of tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.walk import Walk


def padded(walks: Sequence[Walk], labels: LabelSet) -> dict[str, Any]:
    """The batch that `Dataset.collate` describes."""
    lengths = torch.tensor([len(walk.features) for walk in walks])
    arrays = {"features": [walk.features for walk in walks], "joints": [walk.joints for walk in walks]}
    return {
        **{name: pad_sequence([*map(torch.tensor, own)], batch_first=True).float() for name, own in arrays.items()},
        "lengths": lengths,
        "mask": torch.arange(int(lengths.max())) < lengths[:, None],
        "seen": torch.tensor(np.array([walk.seen for walk in walks])),
        "label": torch.tensor([labels.index(walk.label_text) if walk.label_text else -1 for walk in walks]),
        "score": torch.tensor([np.nan if walk.score is None else float(walk.score) for walk in walks]),
        "name": [walk.name for walk in walks],
    }

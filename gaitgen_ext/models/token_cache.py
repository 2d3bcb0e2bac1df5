"""The tokens that the transformers train on, computed once."""

import numpy as np

from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import Model, Step
from gaitgen_ext.nn.token_model import TokenBatch
from gaitgen_ext.nn.vocabulary import PHASE, Tokens, Vocabulary

_CLIPS_AT_ONCE = 256


class TokenCache:
    """Every clip's tokens at each of the frame offsets within one token, and random crops of them."""

    def __init__(self, model: Model, corpus: Corpus, most: int, centre: bool, layers: int) -> None:
        """A crop has at most `most` steps and `layers` layers. With `centre`, a longer clip's ends are never used."""
        self.corpus, self.most, self.pooled = corpus, most, model.pooled_streams
        size = model.frames_per_token
        self.tokens: list[list[Tokens]] = [[] for _ in range(len(corpus))]
        by_length = np.argsort(corpus.clips["frames"], kind="stable")
        for indices in np.array_split(by_length, -(-len(corpus) // _CLIPS_AT_ONCE)):
            clips = [corpus.read(index) for index in indices]
            if centre:
                clips = [clip[max(0, len(clip) - most * size) // 2 :][: most * size] for clip in clips]
            for offset in range(size):
                crops = [clip[offset : offset + (len(clip) - offset) // size * size] for clip in clips]
                for index, (_, tokens) in zip(indices, model.encode_clips(crops, corpus.one_hot(indices)), strict=True):
                    self.tokens[index].append({name: ids[:, :layers].astype(np.int32) for name, ids in tokens.items()})

    @property
    def mean_tokens(self) -> float:
        """Of a crop, over all its streams."""
        streams = (ids for clip in self.tokens for name, ids in clip[0].items() if name != PHASE)
        return sum(min(len(ids), self.most) for ids in streams) / len(self.tokens)

    def draw(self, step: Step, vocabulary: Vocabulary) -> TokenBatch:
        """Whole walks where they fit. One time in three a walk is a token shorter."""
        corpus, rng = self.corpus, step.rng
        indices = rng.choice(len(corpus), step.batch, p=corpus.chances(np.ones(len(corpus)), step.balance))
        walks = []
        for index, (phase, trim, place) in zip(indices, rng.random((step.batch, 3)), strict=True):
            steps = min(self.most, len(self.tokens[index][0]["motion"])) - (trim < 1 / 3)
            fitting = [tokens for tokens in self.tokens[index] if len(tokens["motion"]) >= steps]
            tokens = fitting[int(phase * len(fitting))]
            start = int(place * (len(tokens["motion"]) - steps + 1))
            walks.append({name: ids if name in self.pooled else ids[start:][:steps] for name, ids in tokens.items()})
        return TokenBatch(vocabulary.join(walks), corpus.one_hot(indices), step.share, rng)

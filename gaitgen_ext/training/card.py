"""A run's model card, README.md. It names no person, walk, dataset folder or path, so that it can be published."""

import hashlib
from collections import Counter

from gaitgen_ext.core.output import markdown_text, replacing
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.motion.unseen import describe
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import RunFolder

_SEAL = b"\n<!-- `gaitgen train` keeps this card up to date until it is edited: "
_CARD = """---
library_name: gaitgen-ext
tags: [gait, motion-generation]
---

# A gait generator: {model}

It makes walks of a requested label, as 22 joints at {fps:g} frames a second. It is for research, not for diagnosis.

```python
import gaitgen_ext as gg

run = gg.load("RUN")  # this folder, or hf://user/name
walks = run.generate(run.labels.names[0], count=8)
```

## Data

{data}

| Class | Walks | People |
| --- | --- | --- |
{classes}

## Recipe

Model {model}, preset {preset}, seed {seed}, {parameters:,} trained parameters. `config.yaml` has every setting.

| Finished stage | Steps |
| --- | --- |
{stages}

This card holds no scores. `gaitgen evaluate` gives them, with a verdict.

## Privacy

**Share this run only as its data may be shared.** Weights can reproduce training walks, and a walk can identify a
person. The data's licence may also bind the run. `run.json` holds salted hashes of the training participants' ids, and
hashes of their recordings. Someone who guesses an id, or holds a recording, can confirm that it was used.
"""


def write_card(folder: RunFolder, run: Run, data: Dataset, more_data: bool) -> None:
    """`more_data`: healthy walks or starting weights came from elsewhere. A card that was edited is left as it is."""
    if folder.card.exists() and _sealed((old := folder.card.read_bytes()).partition(_SEAL)[0]) != old:
        return
    records = data.split("train").records
    walks = Counter(record.label for record in records)
    people = Counter(label for label, person in {(record.label, record.participant) for record in records} if person)
    synthetic, minutes = sum(record.synthetic for record in records), sum(r.frames for r in records) / data.fps / 60
    sentences = {
        f"{len(records):,} training walks, {minutes:.1f} minutes in all. {run.labels.describe()}.": True,
        "The data is simulated, and says nothing about real patients.": run.simulated,
        f"{synthetic:,} of the walks were made by a model.": synthetic,
        f"The walks have no {describe(run.unseen)}.": run.unseen,
        "Extra healthy walks or another run's weights went into it too, and are not counted here.": more_data,
    }
    text = _CARD.format(
        model=markdown_text(run.name),
        preset=markdown_text(run.preset or "not recorded"),
        fps=run.fps,
        seed=run.config.seed,
        parameters=run.model.parameter_count,
        data=markdown_text(" ".join(sentence for sentence, applies in sentences.items() if applies)),
        classes="\n".join(
            f"| {markdown_text(name)} | {walks[name]:,} | {people[name] or 'not named'} |" for name in run.labels.names
        ),
        stages="\n".join(f"| {name} | {cost.steps or 'none: fitted'} |" for name, cost in folder.stage_costs().items()),
    )
    with replacing(folder.card) as scratch:
        scratch.write_bytes(_sealed(text.encode()))


def _sealed(text: bytes) -> bytes:
    return text + _SEAL + hashlib.sha256(text).hexdigest()[:12].encode() + b" -->\n"

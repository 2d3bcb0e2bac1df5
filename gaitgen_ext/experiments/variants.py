"""Ablations as data: a YAML file names the variants, each a few changes to the recipe."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.settings import Settings, find_yaml, merge, read_mapping, shipped
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.experiments.candidates import Candidate

UNCHANGED = "unchanged"


def shipped_ablations() -> list[str]:
    return sorted(path.stem for path in shipped("ablations").glob("*.yaml"))


class Ablation(Settings):
    description: str = ""
    model: str = "gaitgen"
    """The model that it varies, unless `ablate` is given another."""
    retrain: Literal["all", "tokenizer", "none"] = "all"
    """`tokenizer` trains and scores the tokenizer alone. With `none`, all variants sample from one trained run."""
    healthy_data: bool = False
    """Whether the variants are given the extra healthy walks."""
    variants: dict[str, dict[str, Any]] = Field(min_length=1)

    @classmethod
    def load(cls, name: PathLike) -> Self:
        """A shipped ablation or a YAML file."""
        path = find_yaml(name, shipped("ablations"), "ablation")
        ablation = cls.parse(read_mapping(path), path)
        if UNCHANGED in ablation.variants:
            raise GaitError(f"{path}: the row {UNCHANGED!r} is always added, so no variant may have that name")
        return ablation

    def candidates(self, base: Candidate, healthy: Dataset | None) -> Iterator[tuple[str, Candidate]]:
        """The unchanged recipe, then each variant."""
        base = replace(base, tokenizer_only=self.retrain == "tokenizer")
        yield UNCHANGED, base
        for name, changes in self.variants.items():
            if self.retrain == "none":
                yield name, replace(base, sampling=changes)
            else:
                overrides = merge(base.changes, changes)
                yield name, replace(base, overrides=overrides, healthy_data=healthy if self.healthy_data else None)

    def effect(self, candidate: Candidate, device: str | None) -> dict[str, Any]:
        """The settings that can reach this ablation's figures."""
        candidate.plan(device)
        _, config = candidate.configs(device)
        if self.retrain == "none":
            del config["stages"]
        elif self.retrain == "tokenizer":
            others = {key for key, value in config.items() if isinstance(value, dict)} - {"tokenizer", "stages"}
            config["stages"] = {name: stage for name, stage in config["stages"].items() if name not in others}
            config = {key: value for key, value in config.items() if key not in others}
        return config | {"healthy data": candidate.healthy_data is not None}

"""Time gaitgen-ext beside the GAITGen release or MoMask, at the published sizes. docs/speed.md has the method."""

import argparse
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bench import compare
from bench.work import ITEMS, SMALL, Job, Sizes

from gaitgen_ext.cli.options import positive_int
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import new_file, write_json

FAST_SAMPLER = {"sampler": {"int8": True, "refresh_at": [3, 6], "guided_steps": 6}}
"""The side `fast`: approximations whose walks score within the exact sampler's intervals."""
UNGUIDED = {"sampler": {"int8": True, "refresh_at": [2, 4, 6], "guidance": 1, "residual_guidance": 1}}
"""The same for the `cpu` preset, which samples unguided. Those walks differ from guided ones, so it is apart."""


def _arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--reference", type=Path, required=True, metavar="CHECKOUT", help="of the GAITGen release or of MoMask")
    add("--json", type=Path, metavar="FILE", help="a new file for the raw timings and the ratios")
    add("--device", default="cpu", help="cpu (the default), cuda, cuda:N or mps")
    add("--threads", type=positive_int, default=cores, help="of each side (default: %(default)s)")
    add("--repeats", type=positive_int, default=3, help="timings of each side (default: %(default)s)")
    add("--batch", type=positive_int, default=32, help="walks, and half the tokenizer's windows (default: %(default)s)")
    add("--only", nargs="+", choices=ITEMS, default=ITEMS, metavar="ITEM", help=f"among {', '.join(ITEMS)}")
    add("--quick", action="store_true", help="small networks, only to see that everything runs")
    return parser.parse_args()


def _model_in(checkout: Path) -> str:
    folder = checkout / "models" / "mask_transformer"
    if not (folder / "transformer.py").is_file():
        raise GaitError(f"{checkout} is no checkout of the GAITGen release or of MoMask")
    return "gaitgen" if (folder / "transformer_disentangled.py").is_file() else "momask"


def _sides(job: Job, bf16: bool) -> dict[str, Job]:
    overrides: dict[str, dict[str, Any]] = {"reference": {}, "ours": {}}
    if bf16 and job.item != "conversion":
        overrides["fp32"] = {"precision": "fp32"}
    if job.item.startswith("generation"):
        overrides |= {"fast": FAST_SAMPLER, "unguided": UNGUIDED}
    return {side: replace(job, overrides=own) for side, own in overrides.items()}


def benchmark(arguments: argparse.Namespace) -> dict[str, Any]:
    checkout, sizes = arguments.reference.resolve(), SMALL if arguments.quick else Sizes()
    model = _model_in(checkout)
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(arguments.threads)
    if arguments.device == "cpu":  # or the release takes a GPU that it finds
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    machine = compare.machine(arguments.device) | {"threads": arguments.threads}
    print(f"{model} on {machine}\nfast: {FAST_SAMPLER}\nunguided: {UNGUIDED}\n\n{compare.HEADER}", flush=True)
    results: compare.Results = {}
    for item in arguments.only:
        device = "cpu" if item == "conversion" else arguments.device
        job = Job(item, checkout, model, sizes, arguments.batch, device, arguments.threads)
        results[item] = compare.measure(_sides(job, machine["bf16"]), arguments.repeats)
        print(*compare.lines(item, results[item]), sep="\n", flush=True)
    return {
        "model": model,
        "machine": machine,
        "sizes": asdict(sizes) | {"batch": arguments.batch},
        "speedup": compare.ratios(results, "median"),
        "peak_memory_ratio": compare.ratios(results, "peak_bytes"),
        "added_memory_ratio": compare.ratios(results, "added_bytes"),
        "timings": results,
    }


def main() -> None:
    arguments = _arguments()
    try:
        if arguments.json is None:
            benchmark(arguments)
            return
        with new_file(arguments.json) as scratch:
            write_json(scratch, benchmark(arguments))
    except GaitError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

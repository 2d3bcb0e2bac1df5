import logging
import os
from types import SimpleNamespace

import psutil
import pytest
import torch

import gaitgen_ext as gg
from gaitgen_ext.experiments.experiment import Experiment
from gaitgen_ext.experiments.workers import count_workers
from gaitgen_ext.training.plan import resolve_config


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_workers_divide_the_threads_and_pass_on_warnings_and_errors(tmp_path, threads, caplog):
    def work():
        logging.getLogger("gaitgen_ext.somewhere").warning("mind the gap")
        return [os.getpid(), torch.get_num_threads()]

    def fail():
        raise gg.GaitError("walk.npy is damaged")

    threads(2)
    experiment = Experiment(tmp_path / "out", {})
    results = experiment.results({job: ({}, work) for job in "abc"}, 2, list[int])
    assert list(results) == ["a", "b", "c"] and all(pid != os.getpid() and own == 1 for pid, own in results.values())
    assert sorted(text for text in caplog.messages if "gap" in text) == [f"{job}: mind the gap" for job in "abc"]
    with pytest.raises(gg.GaitError, match=r"walk\.npy is damaged"):
        experiment.results({"d": ({}, fail), "e": ({}, fail)}, 2)
    assert sorted(experiment.stored_plans()) == ["a", "b", "c"]


@pytest.mark.slow
def test_side_by_side_gives_the_figures_of_one_after_the_other(cohort, tmp_path, threads):
    threads(1)

    def figures(workers):
        recipe = {"preset": "tiny", "steps": 2, "workers": workers}
        compared = gg.compare("mmm", cohort, tmp_path / f"compare{workers}", 2, repeats=1, **recipe)["mmm"]
        options = {"cv": 2, "arms": "mix", "classifiers": "linear", **recipe}
        (rows,) = gg.augment("gaitgen-plus", cohort, tmp_path / f"augment{workers}", **options).values()
        return compared["mpjpe"].value, compared["clinical_gap"].value, rows["linear/mix"]["macro_f1"].value

    assert figures(2) == pytest.approx(figures(1))


def test_workers_suit_the_threads_the_memory_and_the_length_of_the_jobs(cohort, threads, monkeypatch):
    def count(preset, minutes=None, gigabytes=100, asked=None):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=gigabytes * 1e9))
        return count_workers(asked, cohort, [(resolve_config("momask", preset), minutes)], "cpu")

    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    threads(4)
    assert (count("cpu"), count("tiny", minutes=5), count("cpu", gigabytes=4), count("cpu", gigabytes=1)) == (
        4,
        4,
        2,
        1,
    )
    assert (count("tiny"), count("cpu", minutes=0.1), count("tiny", asked=3)) == (1, 1, 3)
    with pytest.raises(gg.GaitError, match="at least 1"):
        count("cpu", asked=0)

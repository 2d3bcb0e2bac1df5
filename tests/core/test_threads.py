"""Each case needs a process of its own, since thread settings are read once."""

import os
import subprocess
import sys

import pytest

REPORT = """
import gaitgen_ext, torch
from gaitgen_ext.nn.hardware import choose_device
choose_device("cpu")
print(torch.get_num_threads())
"""


def started(**settings):
    """The threads that PyTorch uses, and what its OpenMP says of itself. LOKY_MAX_CPU_COUNT acts as a container."""
    clean = {key: value for key, value in os.environ.items() if "OMP_" not in key and "NUM_THREADS" not in key}
    env = clean | {"OMP_DISPLAY_ENV": "verbose", "LOKY_MAX_CPU_COUNT": "1"} | settings
    done = subprocess.run([sys.executable, "-c", REPORT], env=env, capture_output=True, text=True, check=True)
    return int(done.stdout), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
def test_threads_spin_briefly_and_keep_to_the_cpu_limit_unless_the_user_says_otherwise():
    threads, report = started()
    assert threads == 1 and "GOMP_SPINCOUNT = '1000'" in report
    threads, report = started(OMP_NUM_THREADS="2", MKL_DYNAMIC="false", OMP_WAIT_POLICY="passive")
    assert threads == 2 and "GOMP_SPINCOUNT = '0'" in report

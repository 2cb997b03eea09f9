import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
import rsframe as rs
from rsframe_gaussian import Gaussian

faults = []

def model(batch):
    activations = [np.ones(2**17) for _ in range(8)]
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
    return np.full(len(batch), int(activations[0][0]))

for seed in range(10):
    rs.count_votes(rs.FunctionClassifier(model), Gaussian(1.0), np.zeros(2), 10, seed)
print(int(np.median(np.diff(faults))) * resource.getpagesize())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="concerns glibc's allocator")
def test_a_fresh_process_reuses_the_pages_of_one_forward_pass_for_the_next():
    untuned = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "GLIBC_"))}
    faulted = subprocess.check_output([sys.executable, "-c", SCRIPT], env=untuned)
    assert int(faulted) < 2**20

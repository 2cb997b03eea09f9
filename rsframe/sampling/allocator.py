"""Have the C allocator reuse one batch's memory for the next."""

import functools

import numpy as np


@functools.cache
def keep_freed_memory() -> None:
    """Raise glibc's thresholds for giving memory back, once per process.

    It gives free memory back above twice the largest block freed so far, counting blocks up to
    32 MiB; see mallopt(3). A forward pass frees more than that, so the next one would fault every
    page in again. The block freed here is never touched, and so takes no memory. Other allocators,
    and thresholds set in the environment, are not affected.
    """
    np.empty(31 * 2**20, np.uint8)

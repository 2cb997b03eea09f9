"""Run blocks side by side on the CPU, each on its own threads from the noise to the votes.

torch's own threads speed up the model, but sit idle while noise is drawn. A lane is a thread that
draws noise and queries the model, so every core stays busy. Lanes call the model from several
threads at once, so only a model that is known to be thread-safe gets them.
"""

import contextvars
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

from rsframe.models.exclusive import own_turn
from rsframe.numerics.arrays import Array

_MOST_LANES = 8  # More would queue for the interpreter.
_MOST_BLOCKS = 32  # In one lane's share, so that an interruption is soon noticed.
_MOST_WAITING = 256  # Shares that are handed out at once, so that memory does not grow with n.


def thread_safe(model: torch.nn.Module) -> bool:
    """Whether the model is made of torch's own layers alone, whose forward pass keeps no state."""
    return all(
        type(module).__module__.startswith("torch.nn.modules.")
        and not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
        and not isinstance(module, torch.nn.RNNBase)
        for module in model.modules()
    )


@own_turn()
def sum_in_lanes(count: Callable[[range], Array], n: int, block: int) -> Array:
    threads, blocks = torch.get_num_threads(), math.ceil(n / block)
    lanes = min(threads, _MOST_LANES)
    if lanes < 2 or blocks < 2 * lanes:
        return count(range(n))
    share = block * math.ceil(blocks / lanes / math.ceil(blocks / lanes / _MOST_BLOCKS))
    context = contextvars.copy_context()  # It carries this thread's turn into the lanes.

    def lane(start: int) -> Array:
        with torch.no_grad():  # That mode is per thread.
            return context.copy().run(count, range(start, min(start + share, n)))

    torch.set_num_threads(threads // lanes)  # New threads take this on.
    try:
        with ThreadPoolExecutor(lanes) as pool:
            # A lane takes the next share when it is free, so a slow core holds up no other. On an
            # error or an interruption, `map` cancels the shares that have not begun.
            starts = range(0, n, share)
            groups = (starts[k : k + _MOST_WAITING] for k in range(0, len(starts), _MOST_WAITING))
            return sum(part for group in groups for part in pool.map(lane, group))
    finally:
        torch.set_num_threads(threads)

"""Whether a model draws from the global random generators of Python, NumPy or torch.

A model that draws once for a whole batch makes the batch's votes count as one. Such a draw may
change the answers in only one call of a hundred, which no test of the answers would show. But it is
made in every call, and so moves its generator.
"""

import pickle
import random
import sys
import time
from collections.abc import Callable

import numpy as np

from rsframe.models.exclusive import own_turn

_CALLS = 8


@own_turn()
def draws_in_every_call(ask: Callable[[], object]) -> bool:
    """Whether a global generator moves during each of several calls of `ask`.

    Another thread of the program may draw too. So after each call this waits for as long as the
    call took, and a generator that moves in that pause is not held against the model.
    """
    suspects = {*_states()}
    for _ in range(_CALLS):
        before, start = _states(), time.perf_counter()
        ask()
        after = _states()
        suspects = {name for name in suspects if before[name] != after[name]}
        if not suspects:
            return False
        time.sleep(time.perf_counter() - start)
        suspects &= {name for name, state in _states().items() if state == after.get(name)}
    return bool(suspects)


def _states() -> dict[str, object]:
    states: dict[str, object] = {"python": random.getstate()}
    states |= {"numpy": pickle.dumps(np.random.get_state(legacy=False))}
    if torch := sys.modules.get("torch"):
        gpus = torch.cuda.default_generators  # Empty until CUDA is in use.
        for number, generator in enumerate([torch.default_generator, *gpus]):
            states[f"torch {number}"] = generator.get_state().numpy().tobytes()
    return states

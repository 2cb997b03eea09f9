"""How many inputs a torch model gets at once.

The size comes from memory and not from timing, so that runs on one machine round the same way.
"""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# Some CUDA kernels put the batch on an axis of their grid that ends at 65,535.
_MOST_ON_A_GPU = 2**15
_SHARE = 32  # Of a GPU's memory, the largest activation may take one part in so many.
_CASTS = ("long", "int", "to", "type", "type_as")


class Activations(TorchFunctionMode):
    """Notes the largest activation of a forward pass on two inputs, and the functions called.

    Attributes:
        indexes: whether the model turns floats into integers, as for an embedding.
    """

    def __init__(self) -> None:
        super().__init__()
        self.largest, self.called, self.indexes = 0, set[str](), False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.called.add(name := getattr(func, "__name__", ""))
        if not isinstance(result, torch.Tensor):
            return result
        if result.ndim and len(result) == 2:
            self.largest = max(self.largest, result.nbytes // 2)
        if name in _CASTS and result.dtype in (torch.int32, torch.int64):
            self.indexes |= args[0].is_floating_point()
        return result


def on_cpu(activation: int, one_input: int, threads: int) -> int:
    """The batch whose largest activation fits in the threads' caches. The sizes are in bytes."""
    fits = min(3 * 2**20 * threads // activation, 4096, max(32, 2**21 // one_input))
    return _power_of_two(fits)


def on_gpu(device: torch.device, activation: int, *, steady: bool) -> int:
    """The batch that fits the free memory; or the total memory, if the size must be `steady`."""
    if device.type == "mps":
        total = torch.mps.recommended_max_memory()
        free = total - torch.mps.current_allocated_memory()
    else:
        free, total = torch.cuda.mem_get_info(device)
        # The driver counts as taken what torch keeps for its own next use.
        free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return _power_of_two(min((total if steady else free) // _SHARE // activation, _MOST_ON_A_GPU))


def _power_of_two(most: int) -> int:
    return 1 << (max(most, 2).bit_length() - 1)

"""Run the user's code that makes a model: even without CUDA, and noticing random weights."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rsframe.sampling.provenance import ends_of

_DRAWS = re.compile(r"uniform|normal_|^normal$|orthogonal|^randn?(_like)?$")


class _WithoutCuda(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func is torch.Tensor.cuda else func(*args, **(kwargs or {}))


class RandomDraws(TorchFunctionMode):
    """A context that notes the tensors which are filled at random.

    A factory that loads its own weights draws random ones first. So only the values can tell
    whether a finished model still has random weights.
    """

    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        draws = _DRAWS.search(getattr(func, "__name__", ""))
        if (draws or func is torch.Tensor.copy_) and _is_matrix(result):
            ends = ends_of(result)
            self._drawn = [*self._drawn, ends] if draws else [e for e in self._drawn if e != ends]
        return result

    def left_in(self, module: torch.nn.Module) -> dict[str, Any]:
        """`ends_of` each of the module's weights that is still random, or is yet to be drawn.

        A part that is frozen beside others that are not, such as a projection, is random by design.
        """
        own = dict(module.named_parameters())
        trainable = {name: one for name, one in own.items() if one.requires_grad} or own
        return {
            name: ends_of(one)
            for name, one in trainable.items()
            if torch.nn.parameter.is_lazy(one) or (_is_matrix(one) and ends_of(one) in self._drawn)
        }


def _is_matrix(value: Any) -> bool:
    plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
    return bool(plain and value.ndim > 1 and value.numel() and not value.is_meta)


def built(make: Callable[[], Any], draws: RandomDraws | None = None) -> Any:
    """What `make` gives. If it calls `.cuda()` on a machine with none, that call does nothing."""
    with draws or nullcontext(), nullcontext() if torch.cuda.is_available() else _WithoutCuda():
        return make()

"""A wrapper that takes one of a model's several outputs, by the user's choice."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs

from rsframe.models.classifier import BaseClassifier
from rsframe.models.layouts import around_models
from rsframe.models.task.outputs import unwrapped
from rsframe.models.wrappers import Wrapper, as_classifier
from rsframe.numerics.arrays import Array
from rsframe.numerics.validation import require


def _name_or_place(output: Any) -> str | int:
    usable = isinstance(output, str | int) and not isinstance(output, bool) and output != ""
    require(usable, "output", "be a name, or a place counted from 0", output)
    return int(output) if str(output).removeprefix("-").isdecimal() else str(output)


@attrs.frozen(eq=False)
class OneOutput(Wrapper):
    """One output of a model that gives several, such as `(auxiliary, main)`.

    `output` is a place counted from 0, a dictionary's key, or the name of a field. A lone array
    passes as it is, since many models give their further outputs only in training.
    """

    h: BaseClassifier = attrs.field(converter=as_classifier)
    output: str | int = attrs.field(converter=_name_or_place)

    def __attrs_post_init__(self) -> None:
        # Compiling and exporting need a single output, so a torch module must make the choice
        # itself. TorchScript takes no hooks.
        h: Any = self.h
        module = getattr(h, "model", None) if attrs.has(type(h)) else None
        if hasattr(module, "_forward_hooks") and not hasattr(module, "_c"):
            object.__setattr__(self, "h", attrs.evolve(h, model=_hooked(module, self.output)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.h, self.output)

    def convert(self, batch: Array) -> Array:
        return self.h.convert(batch)

    def classify(self, batch: Array) -> Any:
        return _chosen(self.output, self.h.classify(batch))

    def sum_over(self, count: Callable[[range], Array], n: int, block: int) -> Array:
        return self.h.sum_over(count, n, block)

    def settings(self) -> dict[str, Any]:
        return self.h.settings() | {"output": self.output}


def with_output(h: BaseClassifier, output: str | int | None) -> BaseClassifier:
    """`h` with that output chosen, inside any normalisation or labels. `None` chooses nothing."""
    return h if output is None else around_models(h, partial(OneOutput, output=output))


def _chosen(choice: str | int, outputs: Any) -> Any:
    if hasattr(outputs, "shape"):
        return outputs
    if isinstance(outputs, tuple | list):
        names, members = list(getattr(outputs, "_fields", ())), list(outputs)
    else:
        named = outputs if isinstance(outputs, Mapping) else getattr(outputs, "__dict__", {})
        names, members = list(named), list(named.values())
    if choice in names:
        return unwrapped(members[names.index(choice)])
    known = isinstance(choice, int) and -len(members) <= choice < len(members)
    require(known, "output", f"be one of {[*names, *range(len(members))]}", choice)
    return unwrapped(members[int(choice)])


def _hooked(module: Any, choice: str | int) -> Any:
    """A twin of the module that gives only that output, and shares its weights and their keys."""
    twin = object.__new__(type(module))
    vars(twin).update(vars(module), _forward_hooks=module._forward_hooks.copy())
    twin.register_forward_hook(partial(_hook, choice))
    return twin


def _hook(choice: str | int, module: Any, inputs: Any, outputs: Any) -> Any:
    return _chosen(choice, outputs)

"""What a checkpoint holds, read without running any code that it names."""

import argparse
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch


class SetAside:
    """Stands for a harmless object beside the weights, whose own class is never even imported."""

    def __init__(self, *ignored: Any) -> None:
        pass

    def __setstate__(self, ignored: Any) -> None:
        pass


class _Keyed:
    """Stands for a kind of dictionary, and keeps its items."""

    def __new__(cls, *given: Any) -> Any:
        return OrderedDict(given[0] if given and isinstance(given[0], dict) else ())


def _listed(*ignored: Any) -> list[Any]:
    return []


def _dtype(code: str, *ignored: Any) -> Any:
    """Only NumPy's numbers are rebuilt: a forged type of records could hold pointers."""
    plain = re.fullmatch(r"[biufc]\d+", code)
    return np.dtype(code, copy=True) if plain else SetAside()


def _scalar(dtype: Any, content: Any) -> Any:
    return np.frombuffer(content, dtype.str)[0] if isinstance(dtype, np.dtype) else SetAside()


def _named(stand_in: Any, names: Mapping[str, str]) -> list[Any]:
    return [(stand_in, f"{module}.{one}") for module in names for one in names[module].split()]


_NUMBERS = "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
_PATHS = "Path PosixPath WindowsPath PurePosixPath PureWindowsPath"
_LIGHTNING = (
    "pytorch_lightning.utilities.parsing",
    "lightning_fabric.utilities.data",
    "lightning.pytorch.utilities.parsing",
    "lightning.fabric.utilities.data",
)
_SET_ASIDE = {
    "builtins": "bool bytes dict float frozenset int list object range slice str tuple",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "numpy": "ndarray",
    "numpy.core.multiarray": "_reconstruct",
    "numpy._core.multiarray": "_reconstruct",
    "omegaconf.base": "ContainerMetadata Metadata",
    "omegaconf.dictconfig": "DictConfig",
    "omegaconf.listconfig": "ListConfig",
    "omegaconf.nodes": "AnyNode BooleanNode FloatNode IntegerNode PathNode StringNode",
    "pathlib": _PATHS,
    "pathlib._local": _PATHS,
    "torch.torch_version": "TorchVersion",
    "types": "SimpleNamespace",
    "typing": "Any",
    "uuid": "UUID",
}
_KEYED = {
    "collections": "defaultdict",
    "easydict": "EasyDict",
    "yacs.config": "CfgNode",
    **dict.fromkeys(_LIGHTNING, "AttributeDict"),
}
_HARMLESS: list[Any] = [
    argparse.Namespace,
    *{type(np.dtype(code)) for code in _NUMBERS},
    (_dtype, "numpy.dtype"),
    *_named(_scalar, dict.fromkeys(("numpy.core.multiarray", "numpy._core.multiarray"), "scalar")),
    *_named(SetAside, _SET_ASIDE),
    *_named(_Keyed, _KEYED),
    (_listed, "collections.deque"),
]


def read_checkpoint(path: Path) -> Mapping[str, Any]:
    """What the file holds. The keys for a list or tuple, such as (weights, epoch), are 0, 1, …."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no weights file {path}")
    if is_torchscript(path):
        raise ValueError(f"{path} is TorchScript, a whole model with its code: give it as --model")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected pickle protocol")
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged file raises whatever its bytes happen to cause.
        raise ValueError(_why_not(path)) from error
    if isinstance(saved, list | tuple):
        return {str(k): item for k, item in enumerate(saved)}
    if not isinstance(saved, Mapping):
        kind = "an array or other plain value" if type(saved) is SetAside else type(saved).__name__
        raise ValueError(f"the weights in {path} must be a state dict, not {kind}")
    return saved


def is_torchscript(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:  # torch puts all members into one folder.
            return any(name.partition("/")[2] == "constants.pkl" for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def _why_not(path: Path) -> str:
    with suppress(Exception), torch.serialization.safe_globals(_HARMLESS):
        if classes := sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path)):
            return (
                f"the weights file {path} holds a pickled {', '.join(classes[:3])}, and unpickling "
                "can run code. Save model.state_dict() instead"
            )
    return (
        f"{path} cannot be read as weights. It may be damaged, a pointer of Git LFS (git lfs "
        "pull), an exported program (give it as --model, with the suffix .pt2), or a pickle that "
        "can run code: a whole model, or one in protocol 4. If you trust such a pickle, load it "
        "yourself and torch.save its state dict, with the default protocol"
    )

"""What the framework itself registers, through the same hooks as any plugin."""

import importlib
from collections.abc import Callable
from typing import Any

from rsframe.certifiers.best import Best
from rsframe.certifiers.cover import CoverNC
from rsframe.certifiers.grid import GridNC
from rsframe.certifiers.map import MapNC
from rsframe.certifiers.nc import NC
from rsframe.certifiers.ncp import NCP
from rsframe.certifiers.pc import PC
from rsframe.data.features import Features
from rsframe.evidence.counts import Evidence, Observation, RivalEvidence
from rsframe.evidence.cover import CoverEvidence
from rsframe.evidence.lattice import LatticeProbe, MapEvidence
from rsframe.models.backend import Backend
from rsframe.numerics.validation import require
from rsframe.registry import hookimpl
from rsframe.sampling.numpy_backend import NumpyBackend
from rsframe.sampling.vote import EveryDraw, Vote
from rsframe.smoothing.derived_noise import Tabulated, Truncated
from rsframe.smoothing.subspace import Subspace
from rsframe.tasks.classes import Classification
from rsframe.tasks.masks import Segmentation
from rsframe.tasks.numbers import Regression
from rsframe.training.objective import Augment


def _numpy(device: str) -> Backend:
    require(device in ("", "cpu"), "the numpy backend", "name no device", device)
    return NumpyBackend()


def _torch(device: str) -> Backend:
    from rsframe.models.torch.devices import checked_device
    from rsframe.sampling.torch_backend import TorchBackend

    return TorchBackend(checked_device(device or "cpu"))


def _loader(name: str, module: str = "formats") -> Callable[[str, str], Any]:
    """The loader, imported at its first use, since most need torch."""

    def load(source: str, device: str) -> Any:
        found = importlib.import_module(f"rsframe.loading.{module}")
        return getattr(found, f"load_{name}")(source, device)

    return load


@hookimpl
def rsframe_tasks() -> dict[str, type]:
    return {task.name: task for task in (Classification, Regression, Segmentation)}


@hookimpl
def rsframe_noises() -> dict[str, type]:
    return {"truncated": Truncated, "tabulated": Tabulated}


@hookimpl
def rsframe_threats() -> dict[str, type]:
    return {"subspace": Subspace, "features": Features}


@hookimpl
def rsframe_certifiers() -> dict[str, type]:
    return {
        "nc": NC,
        "ncp": NCP,
        "pc": PC,
        "grid": GridNC,
        "map": MapNC,
        "cover": CoverNC,
        "best": Best,
    }


@hookimpl
def rsframe_measurements() -> dict[str, type]:
    return {
        "observation": Observation,
        "observations": Evidence,
        "rivals": RivalEvidence,
        "map": MapEvidence,
        "cover": CoverEvidence,
        "lattice-probe": LatticeProbe,
    }


@hookimpl
def rsframe_rules() -> dict[str, type]:
    return {"vote": Vote, "every-draw": EveryDraw}


@hookimpl
def rsframe_objectives() -> dict[str, type]:
    return {"augment": Augment}


@hookimpl
def rsframe_backends() -> dict[str, Callable[[str], Backend]]:
    return {"numpy": _numpy, "torch": _torch}


@hookimpl
def rsframe_loaders() -> dict[str, Callable[[str, str], Any]]:
    return {
        ".pt2": _loader("exported"),
        ".onnx": _loader("onnx", "onnx_files"),
        "hf:": _loader("hugging_face", "hugging_face"),
    }

"""Certify classifiers by randomized smoothing, with several noises or a known boundary."""

import importlib
from importlib import metadata
from typing import TYPE_CHECKING, Any

from rsframe import builtin, registry
from rsframe.audit.single import load_certificate, save_certificate
from rsframe.audit.verification import Verdict, verify
from rsframe.certifiers.base import Certifier
from rsframe.certifiers.best import Best
from rsframe.certifiers.cover import CoverNC
from rsframe.certifiers.grid import GridNC
from rsframe.certifiers.ledger import ExactLedger, Ledger
from rsframe.certifiers.map import MapNC
from rsframe.certifiers.nc import NC
from rsframe.certifiers.ncp import NCP
from rsframe.certifiers.pc import PC, underestimation
from rsframe.certifiers.sampled import SampledCertifier
from rsframe.certifiers.terms import Terms
from rsframe.data.features import Features
from rsframe.deployment.smoothed import Smoothed
from rsframe.diagnostics.map_picture import draw_map
from rsframe.diagnostics.zeta import Zeta, zeta
from rsframe.errors import ImpossibleEvidence, PriorRefuted, RequirementNotMet, SmoothingWarning
from rsframe.evidence.certificate import Certificate, Votes
from rsframe.evidence.counts import Evidence, GridEvidence, Observation, RivalEvidence
from rsframe.evidence.measurement import Curve, Measurement
from rsframe.loading.certifiers import certifier_for
from rsframe.loading.data import load_data
from rsframe.loading.models import load_model
from rsframe.loading.threats import load_threat
from rsframe.models.backend import Backend, Stream
from rsframe.models.classifier import BaseClassifier, FunctionClassifier
from rsframe.models.layouts import ChannelsLast, OneOutput
from rsframe.models.task import Task, Wording
from rsframe.models.wrappers import Denoised, Ensemble, Labelled, Normalized, Wrapper
from rsframe.registry import hookimpl
from rsframe.reports.comparison import Comparison, compare
from rsframe.reports.plotting import plot
from rsframe.reports.reporting import report
from rsframe.reports.sources import load_run
from rsframe.runfile.results import Row, Run
from rsframe.runs.runner import run
from rsframe.sampling.queries import Queries
from rsframe.sampling.rule import Rule
from rsframe.sampling.statistic import Block, Statistic
from rsframe.sampling.streams import Seed
from rsframe.sampling.vote import Prediction
from rsframe.sampling.votes import count_votes
from rsframe.smoothing.axial import AxialBoundary, AxialPrior
from rsframe.smoothing.boundary import Boundary, Direction
from rsframe.smoothing.change import Change
from rsframe.smoothing.derived_noise import Truncated
from rsframe.smoothing.noise import Noise, RadialNoise
from rsframe.smoothing.prior import Member, PriorFamily, Ranges
from rsframe.smoothing.replacing_noise import FiniteNoise, ReplacingNoise
from rsframe.smoothing.subspace import Subspace
from rsframe.smoothing.threat import Distortion, Span, Threat, Transform
from rsframe.tasks.masks.certificate import MaskCertificate
from rsframe.tasks.masks.picture import draw_masks
from rsframe.tasks.masks.vote import PixelHits, PixelVotes
from rsframe.tasks.numbers.certificate import ValueCertificate
from rsframe.tasks.numbers.median import Values
from rsframe.training.objective import Objective
from rsframe.training.step import Step

if TYPE_CHECKING:
    from rsframe.diagnostics.attacks import ClassChange, attack
    from rsframe.exporting.export import export
    from rsframe.models.torch.classifier import TorchClassifier
    from rsframe.training.checkpoints import save_checkpoint
    from rsframe.training.loop import train
    from rsframe.training.noising import add_noise

registry.BUILT_IN["core"] = builtin

__version__ = metadata.version("rsframe")
__all__ = [
    "NC",
    "NCP",
    "PC",
    "AxialBoundary",
    "AxialPrior",
    "Backend",
    "BaseClassifier",
    "Best",
    "Block",
    "Boundary",
    "Certificate",
    "Certifier",
    "Change",
    "ChannelsLast",
    "ClassChange",
    "Comparison",
    "CoverNC",
    "Curve",
    "Denoised",
    "Direction",
    "Distortion",
    "Ensemble",
    "Evidence",
    "ExactLedger",
    "Features",
    "FiniteNoise",
    "FunctionClassifier",
    "GridEvidence",
    "GridNC",
    "ImpossibleEvidence",
    "Labelled",
    "Ledger",
    "MapNC",
    "MaskCertificate",
    "Measurement",
    "Member",
    "Noise",
    "Normalized",
    "Objective",
    "Observation",
    "OneOutput",
    "PixelHits",
    "PixelVotes",
    "Prediction",
    "PriorFamily",
    "PriorRefuted",
    "Queries",
    "RadialNoise",
    "Ranges",
    "ReplacingNoise",
    "RequirementNotMet",
    "RivalEvidence",
    "Row",
    "Rule",
    "Run",
    "SampledCertifier",
    "Seed",
    "Smoothed",
    "SmoothingWarning",
    "Span",
    "Statistic",
    "Step",
    "Stream",
    "Subspace",
    "Task",
    "Terms",
    "Threat",
    "TorchClassifier",
    "Transform",
    "Truncated",
    "ValueCertificate",
    "Values",
    "Verdict",
    "Votes",
    "Wording",
    "Wrapper",
    "Zeta",
    "add_noise",
    "attack",
    "certifier_for",
    "compare",
    "count_votes",
    "draw_map",
    "draw_masks",
    "export",
    "hookimpl",
    "load_certificate",
    "load_data",
    "load_model",
    "load_run",
    "load_threat",
    "plot",
    "report",
    "run",
    "save_certificate",
    "save_checkpoint",
    "train",
    "underestimation",
    "verify",
    "zeta",
]

# These need torch, which takes seconds to import, so they are loaded at first use.
_WITH_TORCH = {
    "ClassChange": "diagnostics.attacks",
    "attack": "diagnostics.attacks",
    "export": "exporting.export",
    "train": "training.loop",
    "add_noise": "training.noising",
    "save_checkpoint": "training.checkpoints",
    "TorchClassifier": "models.torch.classifier",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _WITH_TORCH:
            raise AttributeError(f"module 'rsframe' has no attribute {name!r}")
        return getattr(importlib.import_module(f"rsframe.{_WITH_TORCH[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

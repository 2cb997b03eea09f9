"""Models from Hugging Face: classifiers, regressors, segmenters, and diffusion denoisers."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from rsframe.data.class_maps import IGNORE
from rsframe.data.geometry import Geometry
from rsframe.errors import needing_install
from rsframe.loading.notes import note_training
from rsframe.loading.pretrained import Pretrained, head_layers, name_and_options
from rsframe.loading.processors import geometry_of, geometry_of_timm
from rsframe.models.classifier import BaseClassifier
from rsframe.models.info import ModelInfo, attach
from rsframe.models.task import DEFAULT_TASK
from rsframe.models.torch.classifier import TorchClassifier
from rsframe.models.torch.onnx_engine import silenced_logging
from rsframe.models.wrappers import Normalized
from rsframe.numerics.validation import require
from rsframe.registry import registry
from rsframe.sampling.provenance import ends_of, origin_of
from rsframe.smoothing.noise import Noise, RadialNoise
from rsframe.smoothing.threat import Span, Threat
from rsframe.specs.description import describe

_MOST_MISMATCH = 0.1  # The share by which the nearest timestep's noise may differ from sigma.
_TARGETS = ("epsilon", "sample", "v_prediction")
_TASKS = {"regression": "regression", "multi_label_classification": "multi-label"}


def load_hugging_face(source: str, device: str) -> BaseClassifier:
    """The model behind its own processor's normalisation and size, for inputs in [0, 1]."""
    with needing_install("hf"):
        import transformers
    name, given = name_and_options(source)
    new_head = bool(given.keys() & {"head", "classes"})
    about = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    about.num_labels = about.num_labels or 2  # A backbone of timm would not load with 0.
    if new_head:
        about.problem_type = None  # The task of the old head no longer counts.
    kind, task = _kind_and_task(about, name)
    # transformers would call a head untrained whose weights are about to be loaded.
    with silenced_logging() if new_head else nullcontext():
        model, loading = kind.from_pretrained(
            name, config=about, output_loading_info=True, trust_remote_code=False
        )
    segments = kind is transformers.AutoModelForSemanticSegmentation
    state = Pretrained(given, [] if segments else head_layers(model), _is_convolutional(model))
    _prepare_head(model, state, loading["missing_keys"], name, new=new_head)
    channels, geometry = getattr(about, "num_channels", 3), None
    if timm := getattr(model.config, "pretrained_cfg", None):
        config = {f"image_{key}": timm[key] for key in ("mean", "std") if key in timm}
        config["size"] = timm.get("input_size", ())[1:]
        config["resample"] = timm.get("interpolation")
        geometry = geometry_of_timm(timm)
    else:
        written = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
        # This backend resizes with Pillow, as `read_picture` does, and needs no torchvision.
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, backend="pil", trust_remote_code=False
        )
        # Stored runs rely on `_resized` being bilinear unless the processor's file says otherwise.
        config = processor.to_dict() | {"resample": written.get("resample")}
        geometry = geometry_of(processor, channels) if channels in (1, 3) else None
    scale = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    unusual = [
        key for key in ("do_flip_channel_order", "rescale_offset", "include_top") if config.get(key)
    ]
    normalizes = config.get("do_normalize", True)
    if unusual or (normalizes and None in map(config.get, ("image_mean", "image_std"))):
        raise ValueError(
            f"the preprocessing of {name} is not a plain mean and std; build it in a file of your "
            "own, and give that as file.py:name"
        )
    mean, std = (config["image_mean"], config["image_std"]) if normalizes else (0, 1)
    labels = {int(number): label for number, label in model.config.id2label.items()}
    unnamed = new_head or all(label == f"LABEL_{number}" for number, label in labels.items())
    size = geometry.fixed_size() if geometry else _size(config)
    bicubic = config.get("resample") in (Image.Resampling.BICUBIC, "bicubic")
    if given.get("resize") == "false":
        size = geometry = None
    elif "size" in given:
        size, bicubic = (int(given["size"]),) * 2, False
    target: Any = size or (geometry and geometry.resize)
    if target:
        mode = "bicubic" if bicubic else "bilinear"
        model.register_forward_pre_hook(partial(_resized, state, target, mode))
    model = Segmenter(model) if segments else model
    state.keep_on(model)
    steps = (geometry.steps() if geometry else {}) | ({"channels": 3} if channels == 3 else {})
    class_map = None
    if isinstance(model, Segmenter) and config.get("do_reduce_labels"):
        # In its masks 0 is unlabelled, the classes count from 1, and 255 still counts nowhere.
        class_map = {"0": IGNORE} | {str(k + 1): k for k in labels if k + 1 != 255}
    attach(model, ModelInfo(size, {} if unnamed else labels, None, steps, class_map))
    # A checkpoint may be stored in 16 bits, in which small noise would be rounded away.
    h = TorchClassifier(model.to(device, None if "dtype" in given else torch.float32), task=task)
    return Normalized(h, np.divide(mean, scale), np.divide(std, scale))


def _prepare_head(model: Any, state: Pretrained, missing: Any, name: str, *, new: bool) -> None:
    """Replace the head and freeze the rest, if asked. `missing` are the weights the files lack."""
    frozen = state.options.get("frozen") == "true"
    if (new or frozen) and not state.head:
        raise ValueError(
            f"head=new and frozen=true need a linear classifier head, and {name} has none"
        )
    head = tuple(f"{key}." for key, one in model.named_modules() if one in state.head)
    for key in sorted(key for key in missing if "num_batches_tracked" not in key):
        if not key.startswith(head):
            raise ValueError(f"{name} is no trained model: it has no weights for {key}")
        if not new:
            raise ValueError(
                f"{name} is no trained classifier: it has no weights for {key}. Train it as "
                f"hf:{name}:head=new, and give that checkpoint with --weights"
            )
    if new:
        # Without `classes`, this head only stands in until a training sees the data.
        state.replace_head(int(state.options.get("classes", 2)))
        drawn = {f"{key}weight": ends_of(model.get_parameter(f"{key}weight")) for key in head}
        origin_of(model)["random"] = {"ends": drawn, "flag": "--weights"}
    if frozen:
        for key, parameter in model.named_parameters():
            parameter.requires_grad_(key.startswith(head))


def _is_convolutional(model: Any) -> bool:
    timm = getattr(model.config, "pretrained_cfg", None) or {}
    attends = any("Attention" in type(one).__name__ for one in model.modules())
    return not (attends or timm.get("fixed_input_size"))


def _kind_and_task(about: Any, name: str) -> tuple[Any, str]:
    """The class of transformers that loads a model with this configuration, and its task."""
    import transformers

    classifies = type(about) in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    # Some families, such as SegFormer, have both heads.
    saved_as_segmenter = any("SemanticSegmentation" in one for one in about.architectures or ())
    segments = type(about) in transformers.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING
    if segments and (saved_as_segmenter or not classifies):
        return transformers.AutoModelForSemanticSegmentation, "segmentation"
    if not classifies:
        raise ValueError(
            f"hf: takes image classifiers and semantic segmenters, and {name} is a "
            f"{about.model_type} model. Build any other in a file of your own, and give that as "
            "file.py:name"
        )
    task = _TASKS.get(getattr(about, "problem_type", None) or "", DEFAULT_TASK)
    if task not in registry().entries["tasks"]:
        raise ValueError(
            f"{name} has the problem_type {about.problem_type}, so its highest score is not its "
            f"answer. Install a task named {task}, such as the one in examples/multi_label"
        )
    return transformers.AutoModelForImageClassification, task


class Segmenter(torch.nn.Module):
    """A segmentation model whose logits are scaled to the image, as its processor scales them."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        logits = self.model(batch).logits
        return torch.nn.functional.interpolate(logits, batch.shape[2:], mode="bilinear")


def _resized(
    state: Pretrained, size: tuple[int, int] | int, mode: str, model: Any, given: tuple[Any, ...]
) -> Any:
    """Bring queries to the model's height and width, or shorter side, if they have another.

    It is a forward hook, and so a part of the classifier: after the noise and any denoiser.
    """
    batch, *others = given
    if batch.ndim == 4 and isinstance(size, int):
        size = Geometry(size).resized((batch.shape[3], batch.shape[2]))[::-1]
    if batch.ndim != 4 or batch.shape[2:] == size or state.options.get("resize") == "false":
        return None
    # Antialiasing is slow, and changes nothing in a bilinear enlargement but the rounding.
    cheap = "size" in state.options and max(batch.shape[2:]) <= int(state.options["size"])
    # The CPU has no kernel for antialiasing in 16 bits.
    wide = batch.to(torch.promote_types(batch.dtype, torch.float32))
    with torch.autocast("cpu", enabled=False):
        resized = torch.nn.functional.interpolate(wide, size, mode=mode, antialias=not cheap)
    return resized.to(batch.dtype), *others


def _size(config: Mapping[str, Any]) -> tuple[int, int] | None:
    """The height and width of the model's images by its settings, if no geometry is known."""
    resized = config.get("size") if config.get("do_resize", True) else None
    size = (config.get("crop_size") if config.get("do_center_crop", True) else None) or resized
    if isinstance(size, Mapping):
        size = size.get("shortest_edge") or (size.get("height"), size.get("width"))
    sides: Any = (size, size) if isinstance(size, int) else size or ()
    return (sides[0], sides[1]) if len(sides) == 2 and all(sides) else None


class DiffusionDenoiser(torch.nn.Module):
    """One step from noisy images in [0, 1] to an estimate of clean ones (Carlini et al., 2023).

    The model knows images x in [−1, 1] as √a·x + √(1 − a)·ε, where a is `kept` at `timestep`. A
    noisy image, rescaled and multiplied by √a, has that form if (1 − a)/a is (2·sigma)².
    """

    def __init__(self, unet: Any, timestep: int, kept: float, target: str) -> None:
        super().__init__()
        self.unet, self.kept, self.target = unet, kept, target
        self.register_buffer("timestep", torch.tensor(timestep))

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        side, signal, noise = self.unet.config.sample_size, self.kept**0.5, (1 - self.kept) ** 0.5
        shape = (self.unet.config.in_channels, *([side] * 2 if isinstance(side, int) else side))
        rule = f"have the diffusion model's shape {shape}"
        require(batch.shape[1:] == shape, "each image", rule, tuple(batch.shape[1:]))
        scaled = signal * (2 * batch - 1)
        # A model that also predicts a variance gives it in further channels.
        output = self.unet(scaled, self.timestep).sample[:, : shape[0]]
        if self.target == "epsilon":
            output = (scaled - noise * output) / signal
        elif self.target == "v_prediction":
            output = signal * scaled - noise * output
        clean: torch.Tensor = (output.clamp(-1, 1) + 1) / 2
        return clean


def load_diffusion(name: str, noise: Noise | None, threat: Threat | None) -> DiffusionDenoiser:
    """The denoiser for that noise, from a `diffusers` pipeline with a `unet` and a `scheduler`."""
    if noise is None:
        raise ValueError(f"the denoiser hf:{name} needs the noise, to find its timestep")
    at_zero = noise.coordinate_density(np.zeros(1))
    # Only a Gaussian is both radial and made of independent coordinates.
    if at_zero is None or not isinstance(noise, RadialNoise) or not isinstance(threat, Span | None):
        under = f" against {threat.name}" if threat else ""
        raise ValueError(
            f"a diffusion model removes Gaussian noise on all pixels, not {noise}{under}"
        )
    sigma = 1 / (np.sqrt(2 * np.pi) * at_zero[0])
    with needing_install("diffusion"):
        import diffusers
    pipeline = diffusers.DDPMPipeline.from_pretrained(name)
    target = pipeline.scheduler.config.get("prediction_type", "epsilon")
    if not (hasattr(pipeline.scheduler, "alphas_cumprod") and target in _TARGETS):
        raise ValueError(f"{name} has no schedule of the kind of DDPM's, which one step needs")
    kept = pipeline.scheduler.alphas_cumprod.double().numpy()
    sigmas = np.sqrt((1 - kept) / np.maximum(kept, 1e-30)) / 2
    timestep = int(np.abs(np.log(np.maximum(sigmas, 1e-30) / sigma)).argmin())
    if abs(sigmas[timestep] / sigma - 1) > _MOST_MISMATCH:
        raise ValueError(
            f"the schedule of {name} has no step for sigma {sigma:.3g}: its nearest is "
            f"{sigmas[timestep]:.3g}, and it runs from {sigmas.min():.3g} to {sigmas.max():.3g}"
        )
    unet = pipeline.unet.to(torch.float32)
    denoiser = DiffusionDenoiser(unet, timestep, float(kept[timestep]), target)
    note_training([denoiser], {"noise": describe(noise)}, noise)
    return denoiser

"""One input of a segmentation: its image, true mask, certified mask and map of radii."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsframe.data.in_memory import DataLike, as_data
from rsframe.files import PathLike, save_figure
from rsframe.numerics.arrays import input_digest
from rsframe.numerics.validation import require
from rsframe.reports import units
from rsframe.reports.plotting import literal, require_picture, wrapped
from rsframe.reports.sources import load_runs
from rsframe.runfile.results import Run, checked_radii
from rsframe.tasks.masks.targets import IGNORED

_MOST_IN_LEGEND = 20


def draw_masks(
    run: Run | PathLike,
    index: int,
    path: PathLike,
    *,
    data: DataLike | None = None,
    radius: float = 0,
) -> None:
    """Draw an input's true mask, the mask that is certified at `radius`, and each pixel's radius.

    With `data`, the image is drawn too. Of a volume, all show the middle slice.
    """
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    require_picture(path)
    (run,), (radius,) = load_runs(run), checked_radii([radius])
    truth, certificate = run.masks(index)
    masks = {} if truth is None else {"true mask": np.where(truth == IGNORED, -1, truth)}
    masks[f"certified at r = {radius:g}"] = mask = certificate.at(radius)
    count = len(masks) + 1 + (data is not None)
    figure = Figure(figsize=(2.3 * count + 1, 3.1), layout="constrained")
    panels = iter(figure.subplots(1, count, subplot_kw={"xticks": [], "yticks": []}))

    def show(title: str, picture: NDArray[Any], **style: Any) -> Any:
        axes, middle = next(panels), picture[len(picture) // 2] if mask.ndim == 3 else picture
        axes.set_title(title, fontsize=10)
        return axes.imshow(middle, interpolation="nearest", **style)

    if data is not None:
        show(f"input {index}", _image(run, index, data, mask.shape), cmap="gray")
    classes = np.unique([*masks.values()])
    classes = classes[classes >= 0]
    palette = matplotlib.colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = palette(np.arange(len(classes)) % palette.N)
    for title, one in masks.items():
        show(title, np.vstack([(1, 1, 1, 1), colours])[np.searchsorted(classes, one, "right")])
    finite = certificate.radii[certificate.radii < np.inf].max(initial=0) or 1
    drawn = show("each pixel's radius", np.minimum(certificate.radii, finite), vmin=0, vmax=finite)
    figure.colorbar(drawn, shrink=0.75).set_label(wrapped(units.radius_name(run), 36), fontsize=8)
    names = [literal(run.class_name(k)) for k in classes[:_MOST_IN_LEGEND].tolist()]
    keys = [Patch(fc=colour, label=name) for colour, name in zip(colours, names, strict=False)]
    keys.append(Patch(fc="white", ec="grey", label="not certified, or ignored"))
    figure.legend(handles=keys, loc="outside lower center", ncols=7, frameon=False, fontsize=8)
    if run.assumptions:
        figure.suptitle(wrapped(" ".join(["Conditional.", *run.assumptions]), 140), fontsize=7)
    save_figure(figure, path)


def _image(run: Run, index: int, data: DataLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """In colour if it has three channels, and otherwise their mean; scaled to run from 0 to 1."""
    x = as_data(data).input(index)
    same = any(row.index == index and row.digest == input_digest(x) for row in run.rows)
    require(same, "data", f"have the input that {run.name} certified at that index", index)
    x = x[None] if x.ndim == len(shape) else x
    x = x if x.shape[:-1] == shape else np.moveaxis(x, 0, -1)
    x = x.astype(float) if x.shape[-1] == 3 else x.mean(axis=-1)
    return np.asarray((x - x.min()) / (np.ptp(x) or 1))

"""`rsframe demo`."""

import math
from pathlib import Path

import attrs
import click
import numpy as np

import rsframe as rs
from rsframe.data.dataset import Data
from rsframe.demo import pictures
from rsframe.specs.parsing import parse_noise

FOLDER = Path(__file__).parent.parent / "demo"
_CLASSES = (
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
_TURNED, _MAPPED = 3, 8  # The images that are drawn.
_GAUSSIAN = "gaussian:sigma=0.5"
_NEXT = f"""Next, docs/tutorial.md goes from `rsframe train` to `certify`, `report` and `predict`.
The demo's network, weights and images are yours to try, in {FOLDER}."""


@click.command("demo")
@click.option("--n", type=int, default=10_000, show_default=True, help="Queries per image.")
@click.option("--max", type=int, default=30, show_default=True, help="The number of images.")
@click.option("--picture", metavar="FILE", help="Also draw the turned image.")
@click.option("--plot", metavar="FILE", help="Also draw certified accuracy.")
@click.option("--map", "map_file", metavar="FILE", help="Also draw the map of one image.")
@click.option("--ball", is_flag=True, help="Show probes under uniform-ball smoothing instead.")
def command(
    n: int, max: int, picture: str | None, plot: str | None, map_file: str | None, ball: bool
) -> None:
    """Certify Fashion-MNIST images against a camera's rotation, and against uneven light."""
    if ball and (picture or map_file):
        raise ValueError("--picture and --map need the Gaussian demo, so leave out --ball")
    data = rs.load_data(FOLDER / "fashion_mnist_100.npz")
    click.echo("Images: Fashion-MNIST's test set (Xiao, Rasul and Vollgraf, Zalando; MIT licence).")
    if not ball:
        _camera(data, n, max, picture)
    noise = parse_noise("uniform-ball:sigma=0.5" if ball else _GAUSSIAN)
    h, classical = _model("ball" if ball else "gaussian"), rs.NC(noise, probes=(), n=n)
    certifiers: dict[str, rs.Certifier] = {"classical": classical, "multi-noise": rs.NC(noise, n=n)}
    if not ball:
        mapping = rs.MapNC(noise, threat=rs.load_threat("lighting:waves=2"), n=n)
        certifiers = {"Cohen": classical, "uneven light": mapping}
        if map_file:
            rs.draw_map(mapping, h, data[_MAPPED][0], map_file, seed=0)
    runs = [_run(name, certifier, h, data, max) for name, certifier in certifiers.items()]
    click.echo(f"\nOne classifier, smoothed by {noise}, certified twice at equal cost.\n")
    click.echo(rs.report(runs, plot=plot))
    click.echo(f"\n{_NEXT}")


def _model(name: str) -> rs.BaseClassifier:
    weights = FOLDER / f"fashion_mlp_{name}_0.50.pt"
    return rs.load_model("rsframe.demo.network:fashion_mlp", weights=weights)


def _run(name: str, certifier: rs.Certifier, h: rs.BaseClassifier, data: Data, max: int) -> rs.Run:
    return attrs.evolve(rs.run(certifier, h, data, max=max, progress=False), name=name)


def _camera(data: Data, n: int, max: int, picture: str | None) -> None:
    h, noise = _model("camera"), parse_noise(_GAUSSIAN)
    degree, turns = (rs.load_threat(f"camera:rotation={size}") for size in (1, 15))
    x = data.input(_TURNED)
    found = rs.certifier_for(h, noise, threat=degree).certify(h, x, seed=0)
    left, upright, right, fooled = _panels(rs.Smoothed(h, noise), degree, x, found)
    click.echo(f"\nOne image keeps its class under {found.in_words().partition(';')[0]}.\n")
    click.echo(pictures.as_text([left, right, fooled]))
    if picture:
        pictures.draw([left, upright, right, fooled], picture)
    click.echo(f"\nThe same for {min(max, len(data))} images, at every angle up to ±15°.\n")
    cover = rs.certifier_for(h, noise, threat=turns, n=n, stop_at=[1])
    click.echo(rs.report(_run("camera", cover, h, data, max)))


def _panels(
    smoothed: rs.Smoothed, degree: rs.Threat, x: np.ndarray, found: rs.Certificate
) -> list[pictures.Panel]:
    """The image at both ends of its certified range and between, and the first turn that fools."""

    def turned(angles: np.ndarray) -> np.ndarray:
        return np.asarray(degree.apply(np.repeat(x[None], len(angles), axis=0), angles[:, None]))

    end = math.floor(10 * found.radius) / 10
    beyond = np.outer(np.arange(math.ceil(end), 91.0), [1, -1]).ravel()
    classes = smoothed.predict_batch(turned(beyond), seed=0)
    first = next(k for k, label in enumerate(classes) if label not in (found.label, None))
    angles = np.array([-end, 0, end, beyond[first]])
    verdicts = [f"certified: {_CLASSES[found.label or 0]}"] * 3
    verdicts.append(f"fooled: {_CLASSES[classes[first] or 0]}")
    return [
        pictures.Panel(image, f"{angle:+g}°" if angle else "upright", verdict, abs(angle) <= end)
        for image, angle, verdict in zip(turned(angles), angles, verdicts, strict=True)
    ]

"""`rsframe diagnose`."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

import attrs
import click

import rsframe as rs
from rsframe.cli import flags as shared
from rsframe.cli.smoothing import noise_and_threat
from rsframe.data.checks import require_suitable, require_true_threat
from rsframe.data.dataset import Data
from rsframe.data.matching import matched
from rsframe.errors import NotDifferentiable
from rsframe.models.checked import ModelChecks, with_checks
from rsframe.progress import progress_bar
from rsframe.reports.markup import as_terminal
from rsframe.reports.plotting import require_picture, save_plot
from rsframe.reports.summary import summarize
from rsframe.sampling.sampler import Sampler
from rsframe.smoothing.change import rounded_down
from rsframe.specs.description import describe, written
from rsframe.specs.parsing import parse_noise


@click.command("diagnose")
@shared.inputs
@click.option("--seed", type=click.IntRange(0), help="[default: a fresh one]")
@shared.querying
@click.option(
    "--max",
    type=int,
    metavar="M",
    help="Take only inputs below M; -1 for all.  [default: 20 inputs]",
)
@click.option("--wider", metavar="NOISE", help="The second noise of ζ.  [default: a tenth wider]")
@click.option("--n", type=shared.count, default="10000", metavar="N", show_default=True)
@click.option("--alpha", type=float, default=0.001, show_default=True)
@click.option(
    "--attack/--no-attack", default=True, help="Search for a shift that changes the class."
)
@click.option(
    "--map", metavar="FILE", help="Draw the first input's map, for shifts of two dimensions."
)
@click.option("--plot", metavar="FILE", help="Draw the attack's curve above the certified ones.")
def command(**flags: Any) -> None:
    """Show how much the certificates leave unclaimed."""
    for picture in filter(None, (flags["plot"], flags["map"])):
        require_picture(picture)
    data = shared.load_data(flags)
    noise, threat = noise_and_threat(flags, data)
    if 2 not in noise.norms:
        raise ValueError(f"diagnose is about ℓ2 radii, and {noise} certifies none")
    wider = parse_noise(flags["wider"]) if flags["wider"] else _widened(noise)
    h = shared.load_model(flags, noise=noise, threat=threat, **shared.model_options(flags))
    h.task.require_one_class("diagnose")
    data, h, threat = matched(data, h, noise, threat)
    require_true_threat(data, threat)
    if flags["max"] is None and flags["sample"] is None:
        flags["max"] = max(flags["start"], 0) + 20 * max(flags["skip"], 1)
    indices, seed = shared.choose(flags, data), flags["seed"]
    budget: dict[str, Any] = {"n": flags["n"], "alpha": flags["alpha"], "threat": threat}
    certifiers, first = _certifiers(h, noise, data, budget), data.input(indices[0])
    notes = ["The upper limit is no certificate: a change of that size does change the class."]
    attacking, outcomes = flags["attack"], []
    checked = with_checks(h, ModelChecks())
    with progress_bar(True, len(indices), "input") as bar:
        require_suitable(data, h, noise, threat, Sampler(h, noise, first, 0, None, threat).classes)
        if flags["map"]:
            rs.draw_map(rs.MapNC(noise, **budget), h, first, flags["map"], seed=(seed, indices[0]))
        for index in indices:
            (x, label), own = data.pair(index), (seed, index)
            found, change = [one.certify(checked, x, seed=own) for one in certifiers.values()], None
            try:
                change = rs.attack(h, noise, x, seed=own, **budget) if attacking else None
            except NotDifferentiable as error:
                attacking, notes = False, [f"There are no upper limits: {error}."]
            outcomes.append(_Outcome(index, label, found, change))
            bar.update()
        notes.append(_about_zeta(h, data, indices, noise, wider, threat, flags))
    if threat:
        notes.append(f"All lengths are against {threat.name} alone, and in {threat.units}.")
        notes += filter(None, [threat.scope()])
        notes += [f"The radii are conditional. {sentence}" for sentence in threat.assumptions()]
    heading = ["input", "label", "class", *(f"{name} radius" for name in certifiers), "upper limit"]
    click.echo(as_terminal([heading, *(one.cells(h.own_labels()) for one in outcomes)], notes))
    if flags["plot"]:
        names = [f"{name} certificate" for name in certifiers]
        names += ["upper limit from the attack"] * attacking
        _draw(names, outcomes, data, flags["plot"])


@attrs.frozen
class _Outcome:
    """One input's certificates, and the change of class that the attack found."""

    index: int
    label: int | None
    certificates: list[rs.Certificate]
    change: "rs.ClassChange | None"

    @property
    def prediction(self) -> int | None:
        classes = [one.label for one in self.certificates]
        classes += [self.change.label] if self.change else []
        return next((one for one in classes if one is not None), None)

    def cells(self, names: Sequence[str] | None) -> list[str]:
        def called(number: int | None, otherwise: str) -> str:
            return otherwise if number is None else names[number] if names else str(number)

        rounding_up = Context(4, ROUND_CEILING)
        return [
            str(self.index),
            called(self.label, "n/a"),
            called(self.prediction, "abstains"),
            *(rounded_down(one.radius) for one in self.certificates),
            f"{rounding_up.create_decimal(self.change.upper_limit):f}" if self.change else "n/a",
        ]

    def rows(self) -> list[rs.Row]:
        """A row for each certificate, and a last row whose radius is the attack's upper limit."""
        prediction = (self.label or 0) if self.prediction is None else self.prediction
        unbroken = prediction, self.change.upper_limit if self.change else math.inf
        results = [*((one.label, one.radius) for one in self.certificates), unbroken]
        return [rs.Row(self.index, self.label, *result) for result in results]


def _certifiers(
    h: rs.BaseClassifier, noise: rs.Noise, data: Data, budget: Mapping[str, Any]
) -> dict[str, rs.Certifier]:
    """The default certifier, after the classical one unless the threat takes only its own."""
    default, threat = rs.certifier_for(h, noise, data=data, **budget), budget["threat"]
    named = {"multi-noise" if type(default) is rs.NC else default.terms().name: default}
    if threat and threat.default_certifier:
        return named
    return {"classical": rs.NC(noise, probes=(), **budget), **named}


def _about_zeta(
    h: rs.BaseClassifier,
    data: Data,
    indices: Sequence[int],
    noise: rs.Noise,
    wider: rs.Noise,
    threat: rs.Threat | None,
    flags: shared.Flags,
) -> str:
    if any(data.pair(index)[1] is None for index in indices):
        return "There is no ζ, since the inputs have no labels."
    pairs: Any = (data.pair(index) for index in indices)
    zeta = rs.zeta(h, pairs, noise, wider, n=flags["n"], seed=flags["seed"], threat=threat)
    if not zeta.correct:
        return "There is no ζ, since no input is classified correctly."
    return (
        f"ζ under {written(describe(wider))}, over the {zeta.correct} correctly classified "
        f"inputs: {zeta.raw:.1%} raw, {zeta.significant:.1%} significant at 1%."
    )


def _draw(names: list[str], outcomes: list[_Outcome], data: Data, path: str) -> None:
    some, rows = outcomes[0].certificates[0], [one.rows() for one in outcomes]
    meaning: dict[str, Any] = {"norm": some.norm, "data_range": tuple(data.description()["range"])}
    if some.threat:
        meaning |= {"threat": some.threat.name, "units": some.threat.units}
    runs = [
        rs.Run(
            name=name,
            rows=[one[k] for one in rows],
            assumptions=some.assumptions if k < len(outcomes[0].certificates) else (),
            **meaning,
        )
        for k, name in enumerate(names)
    ]
    save_plot(summarize(runs), path, ylabel="accuracy (%)" if runs[0].labelled else "coverage (%)")


def _widened(noise: Any) -> Any:
    for name in ("sigma", "radius", "scale"):
        if name in attrs.fields_dict(type(noise)) and getattr(noise, name) is not None:
            return attrs.evolve(noise, **{name: float(f"{1.1 * getattr(noise, name):.12g}")})
    raise ValueError(f"{noise} has no sigma, radius or scale to widen; give --wider")

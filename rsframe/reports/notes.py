"""The words around a report's figures: every caveat that belongs to them."""

import statistics
from collections.abc import Iterator, Sequence

import attrs

from rsframe.reports.breakdowns import n0_only
from rsframe.reports.groups import is_log
from rsframe.reports.markup import Cell, Styled, advice
from rsframe.reports.summary import Summary
from rsframe.reports.units import all_at_once, allowed, at_size, faults, size_name, sizes
from rsframe.runfile.results import Run
from rsframe.smoothing.change import rounded_down


def radius_head(run: Run, radius: float) -> tuple[str | Styled, ...]:
    own = size_name(run, radius) if all_at_once(run) else None
    head = Styled(f"r = {radius:.12g}", latex=f"$r = {radius:.12g}$", page=own)
    changes = ", ".join(sizes(run, radius)) if radius else ""
    return (head, Styled(f" ({changes})", page="")) if changes else (head,)


def unless_own_terms(run: Run, text: str, instead: str = "") -> Styled:
    """Text about radii, which the page replaces if the threat has terms of its own, such as ±5°."""
    return Styled(text, page=instead if all_at_once(run) else None)


def after_name(one: Summary, text: Cell) -> Cell:
    """The name as text, or as LaTeX if the user marked it so, and then `text`."""
    name = Styled(one.run, latex=one.run) if one.group.latex else one.run
    return (name, text) if isinstance(text, str) else (name, *text)


def marks(one: Summary) -> str:
    """The caveats that follow a run's name wherever it is shown."""
    flags = {
        **dict.fromkeys(one.wording.marks, True),
        "envelope": len(one.seeds) > 1,
        "invalid": one.invalid,
        f"{one.failures:,} failed": one.failures,
        "misleading threat": faults(one.group.runs),
        "conditional": one.assumptions,
        "unfinished": one.complete is False,
        "unfinished training": one.unfinished_training,
        "training data": one.training_data,
        "early stop": one.stop_at is not None,
        f"tolerance {one.tolerance or 0:g}": one.tolerance,
        "different inputs": one.points and not one.same_inputs,
        "unrepresentative inputs": not one.representative,
    }
    raised = ", ".join(flag for flag, holds in flags.items() if holds)
    return f" ({raised})" if raised else ""


def legend(summaries: Sequence[Summary], what: str, intervals: bool) -> str:
    """What the figures are: `what`, and then their intervals and deviations if any are shown."""
    spans = intervals and any(any(one.interval) for one in summaries)
    text = what + (", with its 95% interval." if spans else ".")
    if any(max(one.seeds) > 1 for one in summaries):
        text += " A figure with ± is the mean over seeds and its standard deviation."
    return text


def measured(one: Summary) -> str:
    """What the figures at each radius are, as a sentence without its full stop."""
    if own := one.wording.legend:
        return own
    if one.labelled:
        return f"{one.measure[:1].upper()}{one.measure[1:]} at radius r"
    return f"There are no labels. Coverage is the share of {one.task.counted} certified at radius r"


def caveats(summaries: Sequence[Summary]) -> list[Cell]:
    notes = [after_name(one, text) for one in summaries for text in _caveats(one)]
    if any(len(one.seeds) > 1 for one in summaries):
        notes.append(
            "An envelope picks sigma for each radius, on these same inputs, so no single "
            "classifier has all its figures."
        )
    if any(one.repeats for one in summaries):
        notes.append(
            (
                "Some runs may differ only in their seed or weights, so none is picked as the "
                "highest.",
                advice(" Average them with --group, or give different methods a --name each."),
            )
        )
    return notes


def _caveats(one: Summary) -> Iterator[Cell]:
    inputs = one.points * len(one.members)
    if len(one.seeds) > 1:
        text = f" is the envelope of {len(one.seeds)} noises."
        yield (unless_own_terms(one.group.first, _about_envelope(one), text),)
    elif len(one.members) > 1:
        yield f" is the mean of {len(one.members)} runs."
    yield from (f" claims less than it seems to. {fault}" for fault in faults(one.group.runs))
    yield from (f": {sentence}" for sentence in figures(one))
    yield from (f" is conditional. {assumption}" for assumption in one.assumptions)
    if own := one.wording.caveat:
        yield f" {own}"
    if one.unfinished_training:
        yield f" has the weights of an unfinished training, from {one.unfinished_training}."
    if one.training_data:
        yield " is over the data that trained the model, so its figures do not hold for new inputs."
    if one.copies:
        yield (
            f": {one.copies:,} of {one.points:,} inputs repeat an earlier one. In an interval, a "
            "test or a verdict, identical inputs count once."
        )
    if not one.representative:
        yield (
            " has no 95% interval, and its figures do not stand for the whole data: its inputs "
            "have other shares of the classes, as the start of sorted data does.",
            advice(" Choose inputs with --sample N, and let the run finish."),
        )
    if one.invalid:
        yield f" is invalid, and has no figures: {one.invalid}."
    if one.failures:
        yield (
            f": {one.failures} of {inputs} inputs failed, and count as not certified.",
            advice(" rsframe verify says why."),
        )
    if one.refuted:
        yield (
            f": the evidence refuted the prior at {one.refuted} of {inputs} inputs, which have "
            "their unconditional radius."
        )
    if one.stop_at is not None:
        radii = ", ".join(f"{radius:.12g}" for radius in one.stop_at)
        where = f"only at r = {radii}" if radii else "at no radius"
        run = one.group.first
        own = "only " + " and ".join(at_size(run, radius) for radius in one.stop_at)
        words = unless_own_terms(run, where, own if radii else "at no size")
        yield " stopped sampling early, and has figures ", words, "."
    if one.tolerance:
        yield (
            f" stopped sampling once the full budget was unlikely to add more than "
            f"{one.tolerance:g} to a radius. Its radii hold at the stated risk."
        )
    if one.only_correct:
        yield " skipped inputs whose leading class was wrong, and so has no abstention rate."
    if not one.points:
        yield " holds no results."
    if one.verdict:
        yield f" {one.verdict}"


def figures(one: Summary) -> Iterator[str]:
    """A sentence on each figure that the certificates state beyond their radii, such as a slack."""
    found: dict[str, list[float]] = {}
    for own in (own for run in one.group.runs for own in run.figures.values()):
        for name, value in own.items():
            found.setdefault(name, []).append(value)
    for name, values in found.items():
        least, median = (rounded_down(pick(values), 2) for pick in (min, statistics.median))
        yield (
            f"{name}, is at least {least} over the {len(values):,} certificates, and {median} at "
            "the median."
        )


def _about_envelope(one: Summary) -> str:
    picks: dict[str, list[str]] = {}
    for radius, name in zip(one.radii, one.chosen, strict=True):
        if name:
            picks.setdefault(name, []).append(f"{radius:.12g}")
    text = f" is the envelope of {len(one.seeds)} noises"
    if max(one.seeds) > 1:
        text += f" (means of {', '.join(map(str, one.seeds))} runs)"
    if any(map(is_log, one.group.runs)) and one.sigma is None:
        text += ", told apart by the logs' paths"
    where = "; ".join(f"{name} at r = {', '.join(radii)}" for name, radii in picks.items())
    return f"{text}: {where}." if where else f"{text}."


def about_accuracies(summaries: Sequence[Summary]) -> str:
    """Sentences on the smoothed and the base model's accuracy, each after a space."""
    shown = [one for one in summaries if one.smoothed_accuracy is not None]
    sentences = {
        " The smoothed model's figure is its accuracy on unchanged inputs.": shown,
        " Where sampling stopped early with no certificate, that goes by the most votes.": any(
            one.stop_at is not None for one in shown
        ),
        " The base model may do worse, if it was trained only under noise.": any(
            one.clean_accuracy is not None and one.clean_accuracy < (one.smoothed_accuracy or 0)
            for one in shown
        ),
    }
    return "".join(filter(sentences.get, sentences))


def about_average(one: Summary) -> Iterator[Cell]:
    if one.per_unit and one.average_radius and not one.group.first.only_radius:
        changes = allowed(one.group.first, one.average_radius)
        note = after_name(one, f": the average radius allows {changes}.")
        parts = (Styled(part) if isinstance(part, str) else part for part in note)
        own_terms = all_at_once(one.group.first)  # Then the page gives no average radius.
        yield tuple(attrs.evolve(part, page="") for part in parts) if own_terms else note


def about_p_a(one: Summary) -> Iterator[Cell]:
    """Each reason to distrust the class's share of votes."""
    if few := n0_only(one.group):
        yield after_name(
            one,
            f": {few:,} of {one.points * len(one.members):,} rows have no votes under the "
            "smoothing noise but the n0 that chose the class, so their p_a is coarse.",
        )
    if any(run.header.get("stop_at") or run.tolerance for run in one.group.runs):
        yield after_name(
            one, " stopped sampling early, so its p_a rests on fewer votes, and is biased."
        )

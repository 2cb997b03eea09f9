"""Which runs are rivals, so that a report may mark the best among them."""

from rsframe.reports.groups import Group, is_log, same_inputs, same_noise, settings
from rsframe.runfile.results import Run


def are_rivals(a: Run, b: Run) -> bool:
    return a.claim == b.claim and set(a.assumptions) == set(b.assumptions) and same_inputs(a, b)


def may_differ_by_luck(a: Group, b: Group) -> bool:
    """Whether the two groups may be one method with another seed or retrained weights.

    A file does not show whether other weights come from another method of training. So other
    weights count as another method only if the user has named the groups.
    """
    if any(map(is_log, a.runs + b.runs)):
        alike = a.first.certificate == b.first.certificate
        return not a.named and alike and same_noise(a.first, b.first) is not False

    def method(run: Run) -> tuple[str, ...]:
        model = (run.model, settings(run, "classifier")) if a.named else ()
        return settings(run, "noise", "certifier"), *model

    return set(map(method, a.runs)) == set(map(method, b.runs))

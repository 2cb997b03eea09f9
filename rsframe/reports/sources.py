"""The kinds of file that a report can read, and the ways to hand it runs."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from rsframe.files import PathLike
from rsframe.numerics.validation import require
from rsframe.reports.groups import Group, as_groups
from rsframe.reports.logs import read_log
from rsframe.runfile.file import read_run
from rsframe.runfile.results import Run

LATEX_MARK = "latex:"

Runs: TypeAlias = Iterable[Run | PathLike] | Run | PathLike
Sources: TypeAlias = Mapping[str, Runs] | Runs


def load_run(path: PathLike) -> Run:
    """Read a run file, or a tab-separated log of Cohen's script. It needs no class and no torch."""
    return read_run(path) or read_log(Path(path))


def load_runs(runs: Runs) -> list[Run]:
    """One run or several, each under a name of its own."""
    given = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    for run in given:
        if not isinstance(run, Run | str | os.PathLike):
            raise TypeError(
                f"each run must be a Run or a file's path, not {type(run).__name__}; write groups "
                "as {name: [runs]}"
            )
    loaded = [run if isinstance(run, Run) else load_run(run) for run in given]
    names = Counter(run.name for run in loaded)
    return [
        attrs.evolve(run, name=str(run.path or f"{run.name} {k}")) if names[run.name] > 1 else run
        for k, run in enumerate(loaded, 1)
    ]


def load_groups(sources: Sources) -> list[Group]:
    """A group for each name of a mapping, or else for each run."""
    if isinstance(sources, Mapping):
        groups = []
        for key, runs in sources.items():
            name = str(key).removeprefix(LATEX_MARK)
            groups.append(Group.of(name, load_runs(runs), latex=name != str(key)))
    else:
        groups = as_groups(load_runs(sources))
    require(groups, "runs", "hold at least one", groups)
    return groups


def without_shared_folder(groups: Sequence[Group]) -> list[Group]:
    """For a page that gets passed on. Files of one name go by their paths, which may name users."""
    runs = [run for group in groups for run in group.runs]
    names = [group.name for group in groups] + [run.name for run in runs]
    paths = {run.path for run in runs}
    folders = [os.path.dirname(name) for name in names if Path(name) in paths]
    shared = os.path.commonpath([one for one in folders if os.path.isabs(one)] or [""])

    def shortened(one: Any) -> Any:
        return attrs.evolve(one, name=one.name.removeprefix(shared + os.sep)) if shared else one

    return [shortened(group.with_runs(shortened)) for group in groups]

"""The `predict` command that deploys a run, with paths that are safe to pass on."""

import re
import shlex
from pathlib import Path, PureWindowsPath

from rsframe.runfile.results import Run

# The flags that load a model. `predict --run` takes all the model's other settings from the run.
MODEL_FILES = ("model", "weights", "denoiser", "denoiser_weights")
MODEL_KEYS = ("weights_key", "denoiser_weights_key")

_FOLDER = re.compile(r"[^:=,]*[/\\](?=[^/\\])")


def deploy_command(run: Run) -> str:
    """A line for a shell, in which `NEW` stands for the new inputs."""
    sources = {"model": "MODEL"} | run.header.get("sources", {})
    flags = (key for key in (*MODEL_FILES, *MODEL_KEYS) if key in sources)
    names = ((run.header.get(key) or {}).get("name", "") for key in ("noise", "threat"))
    suffix = run.task.answers_suffix
    words = [
        f"--run={run.path and _folder_shown(f'{run.path.parent}/') + run.path.name}",
        *(f"--{key.replace('_', '-')}={sources[key]}" for key in flags),
        *(f"--class={name}" for name in names if ":" in name),  # No plugin registers these.
        *([] if suffix == ".csv" else [f"--out=answers{suffix}"]),  # A table is printed.
    ]
    return shlex.join(["rsframe", "predict", *words, "--data=NEW"])


def without_outer_folders(source: str) -> str:
    """A path or a spec, with only those folders that lie within the working directory.

    Run files and pages get passed on, and the folders further out may name the user.
    """
    return _FOLDER.sub(lambda found: _folder_shown(found[0]), source)


def _folder_shown(folder: str) -> str:
    """The folder from the working directory, with a closing slash; empty if it lies outside."""
    here, parts = Path.cwd(), PureWindowsPath(folder)  # This class splits at both kinds of slash.
    if Path(folder).is_relative_to(here) and here not in Path.home().parents:
        parts = PureWindowsPath(Path(folder).relative_to(here))
    outside = parts.anchor or ".." in parts.parts or folder.startswith("~")
    return "" if outside else "".join(f"{part}/" for part in parts.parts)

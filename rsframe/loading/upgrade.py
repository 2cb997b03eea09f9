"""All that is known of older checkpoints. The rest of the code sees notes of today's form.

Older run files stored the names of columns as checkpoints did, so both use `without_capitals`.
"""

from collections.abc import Mapping
from typing import Any


def upgraded(notes: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's notes, with a value for each entry that version 0.2 did not write.

    That version kept nothing about the data's names or scale, or about earlier trainings. Nor did
    it keep a fingerprint, so its trainings are resumed on their settings alone. How a folder was
    read, and the options of an `hf:` model, were first noted later still.
    """
    lacking = {"data": {}, "divided_by": 1, "earlier_data": [], "fingerprint": None}
    return {**lacking, "pictures": {}, "model_options": {}, **notes}


def without_capitals(described: Any) -> Any:
    """A setting as resuming compares it. Version 0.3 stored the names of columns in lower case."""
    if not (isinstance(described, dict) and described.get("name") == "features"):
        return described
    fields = described["parameters"]
    names = fields.get("names") or []
    lower = [name.lower() for name in names]
    distinct = len({*lower}) == len({*names})
    return described | {"parameters": fields | {"names": lower if distinct else names}}

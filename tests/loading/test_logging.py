"""Loading a model leaves the user's logging and warnings as they were."""

import logging
import warnings
from contextlib import suppress

import pytest
import torch

import rsframe as rs


@pytest.mark.parametrize("level", [logging.NOTSET, logging.INFO, logging.CRITICAL])
@pytest.mark.parametrize("save", [torch.export.save, lambda program, path: torch.save(1, path)])
def test_an_exported_program_whether_it_loads_or_not(tmp_path, save, level):
    save(
        torch.export.export(torch.nn.Linear(2, 2).eval(), (torch.zeros(4, 2),)), tmp_path / "m.pt2"
    )
    before = level, list(logging.root.handlers), list(warnings.filters)
    logging.disable(level)
    try:
        with suppress(ValueError):
            rs.load_model(tmp_path / "m.pt2")
        assert (logging.root.manager.disable, logging.root.handlers, warnings.filters) == before
    finally:
        logging.disable(logging.NOTSET)

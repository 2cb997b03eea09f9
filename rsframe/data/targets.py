"""The old home of `IGNORED`, which now lies in `rsframe.tasks.masks.targets`."""

IGNORED = 255

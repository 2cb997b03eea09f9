"""Targets in segmentation."""

from rsframe.models.task.targets import Targets


class MaskTargets(Targets):
    pass

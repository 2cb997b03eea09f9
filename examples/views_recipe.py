"""A training method for views of things whose class does not depend on their colour.

    rsframe train --method views_recipe.py:Recoloured …

The guide to cameras has the whole command.
"""

import attrs
import torch

import rsframe as rs


@attrs.frozen
class Recoloured(rs.Objective):
    """Draws the answers for two views of a picture together, each view in other colours.

    A few thousand photographs are soon learnt by heart, and their colours make that easier. So each
    view has its channels shuffled, and a quarter of them become negatives.
    """

    weight: float = 4.0  # That of the two answers' divergence from their mean.

    def loss(self, step: rs.Step) -> torch.Tensor:
        views = step.noisy(step.draw(2))  # Copies, pictures, channels, height, width.
        order = torch.rand(views.shape[:3], device=views.device).argsort()
        views = views.take_along_dim(order[..., None, None], dim=2)
        negative = torch.rand(*views.shape[:2], 1, 1, 1, device=views.device) < 0.25
        scores = step.scores(torch.where(negative, 1 - views, views))
        each = scores.log_softmax(-1)
        mean = each.exp().mean(0)
        divergence = (torch.xlogy(mean, mean.clamp(min=1e-12)) - mean * each).sum(-1).mean()
        return step.cross_entropy(scores) + step.ramp(0.3) * self.weight * divergence

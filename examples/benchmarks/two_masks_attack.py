"""Attack the certified pictures of a run under two masks with real stickers.

A sticker's content follows the gradient of the model's lead. It should fool the base model, and
must not change the deployed class.
"""

import argparse

import matplotlib.pyplot as plt
import torch

import rsframe as rs


def lead_and_slope(h: rs.BaseClassifier, x: torch.Tensor, label: int) -> tuple[float, torch.Tensor]:
    """The lead of the label's logit over the best other, and the gradient of that lead."""
    x = x.detach().requires_grad_()
    with h.session(0), torch.enable_grad(), torch.autocast("cpu"):
        scores = h.task.checked(h.classify(h.convert(x[None])), 1)[0].float()
        lead = scores[label] - scores[torch.arange(len(scores)) != label].max()
        return lead.item(), torch.autograd.grad(lead, x)[0]


def stuck(h: rs.BaseClassifier, x: torch.Tensor, label: int, side: int, steps: int) -> torch.Tensor:
    """The picture with a sticker at the place where the model is most sensitive."""
    sensitivity = torch.nn.AvgPool2d(side, 1)(lead_and_slope(h, x, label)[1].abs()).sum(0)
    top, left = divmod(int(sensitivity.argmax()), sensitivity.shape[1])
    x, inside = x.clone(), (..., slice(top, top + side), slice(left, left + side))
    momentum = torch.zeros_like(x[inside])
    for step in range(steps):
        lead, slope = lead_and_slope(h, x, label)
        if lead < -2:
            break
        momentum = 0.7 * momentum + slope[inside] / slope[inside].abs().mean()
        x[inside] = (x[inside] - 0.2 * (1 - step / steps) * momentum.sign()).clamp(0, 1)
    return x


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--run", "--model", "--data"):
        parser.add_argument(name, required=True)
    parser.add_argument("--weights")
    parser.add_argument("--inputs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--plot", default="sticker.jpg")
    flags = parser.parse_args()

    run, base = rs.load_run(flags.run), rs.load_model(flags.model, weights=flags.weights)
    smoothed = rs.Smoothed.from_run(flags.run, base)
    h, data = smoothed.h, rs.load_data(flags.data, like=run.header)
    rows = [row for row in run.rows if row.radius and row.prediction == row.label][: flags.inputs]
    figure = plt.figure(figsize=(2.2 * len(rows), 2.8), layout="constrained")
    for place, row in enumerate(rows, 1):
        x = torch.as_tensor(data[row.index][0])
        attacked = stuck(h, x, row.label or 0, int(row.radius), flags.steps)
        found = {
            "model, no sticker": h(x[None])[0],
            "model, sticker": h(attacked[None])[0],
            "two masks, sticker": smoothed.predict(attacked),
        }
        lines = [f"{case}: class {int(label)}" for case, label in found.items()]
        print(f"input {row.index}", *lines, sep="; ", flush=True)
        panel = figure.add_subplot(1, len(rows), place, xticks=[], yticks=[])
        panel.imshow(attacked.permute(1, 2, 0), cmap="gray")
        panel.set_xlabel("\n".join(lines), fontsize=9, loc="left")
    figure.savefig(flags.plot, dpi=110)

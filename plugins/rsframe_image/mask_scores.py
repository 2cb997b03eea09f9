"""What a model's scores under two masks say, and what of that rounding could change."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, logsumexp

# An answer's flags.
SURE = 1  # The top class has at least the probability `confidence`.
CLOSE = 2  # Rounding could decide otherwise whether it has.
TIED = 4  # Rounding could put another class on top.

# Another batch or device may move the difference of two logits by this share of the top logit, or
# of 10 if that is more. The first figure covers float32 and CUDA's TF32, and the second 16 bits.
# Each is about twice the most that TF32 or bfloat16 moved a pretrained ResNet-50 under masks.
_DRIFT, _SHORT_DRIFT, _USUAL_LOGIT = 0.02, 0.16, 10
# A row of scores is read as probabilities if it is this near to being such. Within half of that, it
# is taken to be probabilities indeed. Further out, rounding could change the reading.
_NEARLY = 0.02


class Answer(NamedTuple):
    label: int
    flags: int


def read_answers(outputs: NDArray[Any], confidence: float, short_floats: bool) -> list[Answer]:
    """The answer in each row of scores, or in each bare label.

    Each row is read by itself as probabilities or as logits. Were that decided for a whole batch,
    a sticker could change the answers under the masks that hide it.
    """
    if outputs.ndim == 1:
        return [Answer(int(label), SURE) for label in outputs]
    scores = outputs.astype(float)
    with np.errstate(all="ignore"):  # A probability may be 0, and a logit -inf.
        away = np.maximum(-scores.min(axis=1), np.abs(scores.sum(axis=1) - 1))
        logits = np.where(away[:, None] < _NEARLY, np.log(scores.clip(0)), scores)
        ranked, raw = np.sort(logits, axis=1), np.sort(scores, axis=1)
        top = ranked[:, -1]
        drift = _SHORT_DRIFT if short_floats or outputs.dtype == np.float16 else _DRIFT
        unclear = (away > _NEARLY / 2) & (away < _NEARLY + drift * _USUAL_LOGIT)
        margin = drift * np.maximum(np.abs(top), _USUAL_LOGIT)
        # The log odds of the top class, above those of `confidence`.
        excess = top - logsumexp(ranked[:, :-1], axis=1) - logit(confidence)
        # Probabilities differ by less than their logarithms do, so the raw lead is the safe one.
        lead = np.where(unclear, raw[:, -1] - raw[:, -2], top - ranked[:, -2])
    flags = SURE * (excess >= 0) + CLOSE * (unclear | ~(np.abs(excess) > margin))
    flags += TIED * ~(lead > margin)
    return list(map(Answer, scores.argmax(axis=1).tolist(), flags.tolist()))

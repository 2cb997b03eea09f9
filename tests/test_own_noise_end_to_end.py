"""A plugin's own queries, adaptive rule, exact certifier and proof, from a run to deployment."""

import itertools
import json
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from array_api_compat import array_namespace

import rsframe as rs


@attrs.frozen
class Thirds(rs.Noise):
    """Shows the model one third of a signal, as a row of a matrix."""

    default_certifier = default_rule = "thirds"
    norms = (0,)

    def draw_size(self, shape):
        return 1

    def sample(self, stream, count, dim):
        return stream.xp.floor(stream.uniform((count, dim)) * 3)

    def queries(self, batch, draws):
        xp = array_namespace(batch)
        thirds = xp.reshape(batch, (len(batch), 3, 1, -1))
        return thirds[xp.arange(len(batch)), xp.astype(draws[:, 0], xp.int64)]

    def noiseless(self, batch):
        return None

    def worst_case(self, p, shift, dim, norm):
        return 0.0

    def in_words(self):
        return "cut down to one of its thirds"


def asked(queries, places, third):
    return queries.ask(places, np.full((len(places), 1), float(third))).argmax(1)


class TieBreak(rs.Rule):
    def answers(self, queries, n, alpha):
        everyone = np.arange(len(queries))
        labels = asked(queries, everyone, 0)
        tied = everyone[labels != asked(queries, everyone, 1)]
        labels[tied] = asked(queries, tied, 2)
        return map(rs.Prediction, labels.tolist(), queries.spent.tolist())

    def in_words(self):
        return "The last third decides where the first two disagree."


@attrs.frozen
class OneChange(rs.Curve):
    unanimous: bool
    tolerance = 0.0

    def bound(self, eps):
        return float(eps <= self.radius())

    def radius(self):
        return int(self.unanimous)

    def predicts(self):
        return True


@attrs.frozen
class ThreeVotes(rs.Measurement):
    votes: tuple[int, ...]
    dim, alpha, queries = 1, 0.0, 3

    @property
    def label(self):
        return self.votes[0 if self.votes[0] == self.votes[1] else 2]

    def curve(self, noise, norm):
        return OneChange(len(set(self.votes)) == 1)

    def in_words(self):
        return f"{self.votes.count(self.label)} thirds agree"


@attrs.frozen
class Unanimous(rs.Certifier):
    noise: Thirds

    def terms(self):
        return rs.Terms(noise=self.noise, norm=0, alpha=0.0)

    def certify(self, h, x, *, seed=None):
        return self.certify_batch(h, np.asarray(x)[None])[0]

    def together(self, shape, batch):
        return 3

    def certify_batch(self, h, xs):
        ledger = rs.ExactLedger(self, h, xs)
        votes = np.transpose([asked(ledger, range(len(xs)), third) for third in range(3)])
        return [ledger.certificate(k, ThreeVotes((*row,))) for k, row in enumerate(votes.tolist())]


def prove(header, row, radius):
    from rsframe.proofs import FALSE, Unproved

    if radius > (len(set(row["evidence"]["parameters"]["votes"])) == 1):
        raise Unproved(FALSE)


def sign_of_sum(queries):
    assert queries.shape[1:] == (1, 2)
    return queries.sum((1, 2))[:, None] * [-1, 1]


XS = np.repeat(list(itertools.product([-1.0, 1.0], repeat=3)), 2, axis=1)
MAJORITY = (XS.sum(1) > 0).astype(int).tolist()
DATA = list(zip(XS, MAJORITY, strict=True))


@pytest.fixture
def h(install):
    offers = {
        "noises": {"thirds": Thirds},
        "rules": {"thirds": TieBreak},
        "certifiers": {"thirds": Unanimous},
        "measurements": {"three-votes": ThreeVotes},
        "proofs": {"three-votes": prove},
    }
    hooks = {f"rsframe_{kind}": rs.hookimpl(lambda own=own: own) for kind, own in offers.items()}
    install(SimpleNamespace(**hooks))
    return rs.FunctionClassifier(sign_of_sum)


@pytest.fixture
def path(h, tmp_path):
    """A run that was cut off after two rows, and resumed."""
    path, certifier = tmp_path / "run.jsonl", rs.certifier_for(h, Thirds())
    rs.run(certifier, h, DATA, out=path, progress=False)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    rs.run(certifier, h, DATA, out=path, progress=False)
    return path


def test_a_resumed_run_is_whole_and_proved(h, path):
    rows = rs.load_run(path).rows
    assert [row.prediction for row in rows] == MAJORITY
    assert [row.radius for row in rows] == [1, 0, 0, 0, 0, 0, 0, 1]
    verdict = rs.verify(path, prove=True, data=DATA, model=h)
    assert not verdict.faults and verdict.proved == len(XS)


def test_edited_votes_show_when_the_model_is_asked_again(h, path):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    lines[2]["radius"], lines[2]["evidence"]["parameters"]["votes"] = 1, [0, 0, 0]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert list(dict(rs.verify(path, data=DATA, model=h, redraw=len(XS)).faults)) == [1]


def test_the_deployed_rule_asks_the_last_third_only_on_a_tie(h, path):
    smoothed = rs.Smoothed.from_run(path, h)
    costs = (2 + (XS[:, 0] != XS[:, 2])).tolist()
    assert list(smoothed.predictions(XS)) == list(zip(MAJORITY, costs, strict=True))
    assert smoothed.predict(XS[-1]) == 1  # No input is tied, so the rule asks about none.


def test_a_rule_may_ask_about_no_inputs(h):
    queries = rs.Queries(h, Thirds(), XS, 0)
    assert queries.votes([], 5).shape == queries.ask([], np.zeros((0, 1))).shape == (0, 2)


def test_the_page_and_the_certificate_use_the_plugin_s_words(h, path):
    page = rs.report([path], format="html")
    assert "too close" not in page  # This rule never abstains.
    assert Thirds().in_words() in page and TieBreak().in_words() in page
    assert Unanimous(Thirds()).certify(h, XS[0]).in_words().endswith("; 3 thirds agree")

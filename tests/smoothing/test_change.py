"""A threat's changes reach certificates and reports with their names, units and spelling."""

import json
import math
import pickle

import attrs
import pandas as pd
import pytest

import rsframe as rs
from helpers import below, points, read_lines, write_lines
from rsframe_gaussian import Gaussian

SQUARE = rs.Change("square", "{}×{} pixels ({area}% of the area)", brief="{}×{} px", area=0.5)
PEOPLE = pd.DataFrame({"BMI": [0.0, 0.1, 2.0], "Income": [1.0, 3.0, 2.0], "label": [1, 1, 0]})


@attrs.frozen
class Square(rs.Features):
    def per_unit(self, shape):
        return {SQUARE: 4.0}


def certify(threat, data, out):
    certifier = rs.NC(Gaussian(sigma=0.25), threat=threat, norm=math.inf, n=300)
    return rs.run(certifier, below(0.5), data, out=out, seed=0, progress=False)


@pytest.mark.parametrize(
    ("key", "name", "words"),
    [
        (SQUARE, "square", "6×6 pixels (18% of the area)"),
        ("age", "age", "age up to ±6"),
        ("haze up to {}%", "haze", "haze up to 6%"),
        ("a turn by {}°", "a turn by {}°", "a turn by 6°"),
        (rs.Change("odd up to {}"), "odd up to {}", "odd up to {} up to ±6"),
    ],
)
def test_a_certificate_names_and_words_each_change(key, name, words):
    found = rs.Certificate(
        label=0, radius=2, alpha=0.01, samples=1, noise=Gaussian(sigma=1), per_unit={key: 3}
    )
    for one in (found, pickle.loads(pickle.dumps(found))):
        assert (one.changes, one.in_words()) == ({name: 6}, words)


def test_a_report_has_the_templates_without_the_class(tmp_path):
    certify(Square(), points(), out := tmp_path / "run.jsonl")
    text = rs.report(out, radii=[0.5])
    assert "r = 0.5 (2×2 px)" in text and "4×4 pixels (8% of the area)" in text
    assert rs.verify(out, classes=[Square])
    header, *rows = read_lines(out)
    header["changes"][0]["area"] = 5
    assert not rs.verify(write_lines(out, [header, *rows]), classes=[Square])


@pytest.mark.parametrize("only", [None, ["bmi"], ["BMI"]])
def test_a_run_that_was_stored_in_lower_case_regains_its_capitals(only, tmp_path):
    threat, out = rs.Features(only=only, scale=2), tmp_path / "run.jsonl"
    new = certify(threat, rs.load_data(PEOPLE[:2]), out)
    assert "BMI" in rs.load_certificate(out, 0).changes
    header, *rows = read_lines(out)
    header = json.loads(json.dumps(header).replace('["BMI", "Income"]', '["bmi", "income"]'))
    header["data"]["columns"] = ["BMI", "Income"]
    header["units"]["per_unit"] = {key.lower(): 2.0 for key in new.per_unit}
    header["units"]["threat"] = f"the features {only[0]}" if only else "all features"
    del header["changes"]
    write_lines(out, [header, *rows])
    assert rs.report(out) == rs.report(new) and rs.verify(out)
    for given in (threat, rs.load_threat(out)):
        write_lines(out, [header, *rows])
        assert len(certify(given, rs.load_data(PEOPLE), out).rows) == 3 and rs.verify(out)

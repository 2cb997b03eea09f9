"""Gaussian smoothing of scikit-learn's small data sets, where probes do gain."""

import argparse

import numpy as np
from sklearn import datasets, model_selection, neural_network

import rsframe as rs
from rsframe_gaussian import Gaussian

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--n", type=int, default=10_000)
parser.add_argument("--inputs", type=int, default=60)
flags = parser.parse_args()

print(
    "| Data | Dimension | sigma | Classical | Auto | Ratio | Worse |\n|---|---|---|---|---|---|---|"
)
for name in ("iris", "wine", "breast_cancer", "digits"):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    x = (x - x.mean(axis=0)) / (x.std() if name == "digits" else x.std(axis=0))
    x_train, x_test, y_train, y_test = model_selection.train_test_split(
        x, y, test_size=0.4, random_state=0
    )
    for sigma in (0.25, 0.5):
        copies = np.repeat(np.arange(len(x_train)), 8000 // len(x_train))
        noisy = x_train[copies] + np.random.default_rng(0).normal(0, sigma, x_train[copies].shape)
        model = neural_network.MLPClassifier(
            (32,), early_stopping=True, learning_rate_init=0.01, random_state=0
        )
        h = rs.FunctionClassifier(model.fit(noisy, y_train[copies]).predict)
        pairs, found = list(zip(x_test, y_test, strict=True)), []
        for nc in (rs.NC(Gaussian(sigma), probes=(), n=flags.n), rs.NC(Gaussian(sigma), n=flags.n)):
            run = rs.run(nc, h, pairs, max=flags.inputs, seed=0, progress=False)
            found.append(np.array([row.radius * row.correct for row in run.rows]))
        old, new = found
        cells = f"{old.mean():.3f} | {new.mean():.3f} | {new.mean() / old.mean():.2f}"
        worse = f"{np.sum(new < 0.9 * old - 0.1 * sigma)} of {len(old)}"
        print(f"| {name} | {x.shape[1]} | {sigma} | {cells} | {worse} |", flush=True)

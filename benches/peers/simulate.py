"""Simulates the data of the posteriors in MODELS.md."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Data = dict[str, ArrayLike]


def ratings(rng: Generator) -> Data:
    x = rng.normal(size=(500, 5))
    latent = x @ [1.0, -0.5, 0.3, 0.0, 0.8] + rng.logistic(size=500)
    return {"N": 500, "P": 5, "K": 5, "X": x, "y": 1 + np.searchsorted([-2.0, -0.5, 0.7, 2.0], latent)}


def counts(rng: Generator) -> Data:
    x = rng.normal(size=(500, 5))
    mean = np.exp(1.5 + x @ [0.5, -0.3, 0.2, 0.0, 0.4])
    return {"N": 500, "P": 5, "X": x, "y": rng.negative_binomial(3, 3 / (3 + mean))}


def growth(rng: Generator) -> Data:
    group = rng.integers(40, size=400)
    x = rng.normal(size=400)
    a, b = rng.multivariate_normal([1.0, -0.5], [[0.64, 0.2], [0.2, 0.25]], size=40, method="cholesky").T
    return {"N": 400, "J": 40, "group": group + 1, "x": x, "y": rng.normal(a[group] + x * b[group], 1.0)}


def sparse(rng: Generator) -> Data:
    x = rng.normal(size=(100, 50))
    return {"N": 100, "P": 50, "X": x, "y": rng.normal(0.5 + x[:, :4] @ [1.0, -0.8, 0.6, -0.4], 1.0)}


def returns(rng: Generator) -> Data:
    phi = 0.9
    h = 0.35 * rng.normal(size=300)
    h[0] /= np.sqrt(1 - phi**2)
    for t in range(1, len(h)):
        h[t] += phi * h[t - 1]
    return {"T": 300, "y": rng.normal(0, np.exp((h - 1) / 2))}


def lifetimes(rng: Generator) -> Data:
    x = rng.normal(size=(1000, 5))
    lifetime = np.exp(1 + x @ [0.4, -0.3, 0.2, 0.0, 0.1]) * rng.weibull(1.5, size=1000)
    follow_up = rng.uniform(1, 8, size=1000)
    censored = (lifetime > follow_up).astype(int)
    return {"N": 1000, "P": 5, "X": x, "time": np.minimum(lifetime, follow_up), "censored": censored}


def curve(rng: Generator) -> Data:
    x = np.sort(rng.uniform(0, 10, size=200))
    return {"N": 200, "x": x, "y": rng.normal(np.sin(2 * x) + 0.5 * np.cos(0.7 * x), 0.3)}


def documents(rng: Generator) -> Data:
    words = rng.dirichlet(np.full(3, 0.5), size=20) @ rng.dirichlet(np.full(20, 0.5), size=3)
    return {"D": 20, "V": 20, "K": 3, "count": rng.multinomial(100, words)}


# Each posterior's simulator, and the variables on which the samplers are compared.
POSTERIORS: dict[str, tuple[Callable[[Generator], Data], list[str]]] = {
    "ratings-ordinal": (ratings, ["beta", "cut"]),
    "counts-negative_binomial": (counts, ["alpha", "beta", "phi"]),
    "growth-correlated_effects": (growth, ["mu", "tau", "sigma", "rho", "a", "b"]),
    "sparse-horseshoe": (sparse, ["alpha", "sigma", "tau", "beta"]),
    "returns-stochastic_volatility": (returns, ["mu", "phi", "sigma", "h"]),
    "lifetimes-censored_weibull": (lifetimes, ["alpha", "beta", "shape"]),
    "curve-gaussian_process": (curve, ["rho", "alpha", "sigma"]),
    "documents-topic_model": (documents, ["first_document", "first_word"]),
}


def write(folder: Path) -> None:
    """Writes every data set as `folder/data/DATA.json`."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for simulator, _ in POSTERIORS.values():
        data = {name: np.asarray(value).tolist() for name, value in simulator(np.random.default_rng(1)).items()}
        (folder / "data" / f"{simulator.__name__}.json").write_text(json.dumps(data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write(parser.parse_args().folder)

"""Summarises Stan-layout files of one vector as a Python user would, and prints the time taken after the imports."""

import sys
import time

import arviz
import numpy as np
import pandas


def main() -> None:
    start = time.perf_counter()
    draws = np.stack([pandas.read_csv(path, comment="#").to_numpy() for path in sys.argv[1:]])
    table = arviz.summary(arviz.from_dict({"posterior": {"x": draws}}))
    print(f"rows={len(table)} seconds={time.perf_counter() - start}")


if __name__ == "__main__":
    main()

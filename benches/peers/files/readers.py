"""Shows that stansummary, cmdstanpy, ArviZ, pandas and R's posterior read our files and give our means."""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

import arviz
import cmdstanpy
import numpy as np
import numpy.typing as npt
import pandas

from shared import BIN, build, conda_version, print_table

Means = dict[str, float]
TOLERANCE = 1e-12
SAMPLERS = ("nuts", "metropolis")

# The means come from random-variable arrays, so that R itself has to rebuild each matrix.
R_PROGRAM = """
suppressMessages(library(posterior))
draws <- as_draws_rvars(as_draws_df(read.csv(commandArgs(TRUE)[1], check.names = FALSE)))
stopifnot(nchains(draws) == 4, niterations(draws) == 500)
for (name in names(draws)) {
  means <- as.array(mean(draws[[name]]))
  for (offset in seq_along(means)) {
    indices <- paste0("[", paste(arrayInd(offset, dim(means)), collapse = ","), "]")
    cat(sprintf("%s%s %.17g\\n", name, if (length(means) > 1) indices else "", means[offset]))
  }
}
"""


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout


def by_element(arrays: Mapping[str, npt.ArrayLike]) -> Means:
    """Names each element after its place in the array that the reader built."""
    return {
        name + (f"[{','.join(str(index + 1) for index in indices)}]" if indices else ""): float(mean)
        for name, array in arrays.items()
        for indices, mean in np.ndenumerate(np.asarray(array))
    }


def with_stansummary(folder: Path) -> Means:
    table = folder.with_suffix(".summary")
    output_of(
        BIN / "cmdstan/bin/stansummary", "--sig_figs=17", f"--csv_filename={table}", *sorted(folder.glob("*.csv"))
    )
    rows = csv.DictReader(line for line in table.read_text().splitlines() if not line.startswith("#"))
    return {row["name"]: float(row["Mean"]) for row in rows}


def with_cmdstanpy(folder: Path) -> Means:
    fit = cmdstanpy.from_output_files(folder)
    means = by_element({name: draws.mean(axis=0) for name, draws in fit.stan_variables().items()})
    return means | {"lp__": float(fit.method_variables()["lp__"].mean())}


def with_arviz(folder: Path) -> Means:
    data = arviz.from_cmdstanpy(cmdstanpy.from_output_files(folder))
    means = by_element({name: draws.mean(["chain", "draw"]) for name, draws in data.posterior.data_vars.items()})
    return means | {"lp__": float(data.sample_stats["lp"].mean())}


def with_pandas(folder: Path) -> Means:
    return dict(pandas.read_csv(folder.with_suffix(".csv")).mean())


def with_posterior(folder: Path) -> Means:
    lines = output_of(BIN / "Rscript", "-e", R_PROGRAM, folder.with_suffix(".csv")).splitlines()
    return {name: float(mean) for name, mean in map(str.split, lines)}


def worst_error(read: Callable[[Path], Means], folder: Path) -> float:
    """The greatest relative distance from one of our means. A missing element is an error."""
    ours, theirs = json.loads(folder.with_suffix(".json").read_text()), read(folder)
    return float(np.max([abs(theirs[name] / mean - 1) for name, mean in ours.items()]))


def main() -> None:
    readers = {
        f"stansummary {conda_version('cmdstan')}": with_stansummary,
        f"cmdstanpy {version('cmdstanpy')}": with_cmdstanpy,
        f"ArviZ {version('arviz')}": with_arviz,
        f"pandas {version('pandas')}": with_pandas,
        f"R's posterior {conda_version('r-posterior')}": with_posterior,
    }
    with tempfile.TemporaryDirectory() as scratch:
        output_of(build("files"), "fits", scratch)
        errors = {name: [worst_error(read, Path(scratch, run)) for run in SAMPLERS] for name, read in readers.items()}
    print("The greatest relative difference from our means, for `lp__`, a scalar, a vector and a 2 x 3 matrix.\n")
    print_table(["Reader", *SAMPLERS], [[name, *(f"{error:.0e}" for error in row)] for name, row in errors.items()])
    if not all(error <= TOLERANCE for row in errors.values() for error in row):
        sys.exit(f"a reader is off by more than {TOLERANCE}")


if __name__ == "__main__":
    main()

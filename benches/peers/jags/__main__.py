"""The five Gibbs examples beside JAGS: four chains on two cores, with compilation and burn-in counted.

JAGS runs each way of writing a model with and without its glm module, and its best figure stands.
Neither side is timed for starting its process or writing its draws.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import pandas as pd

from jags.runs import Job, jags
from race import rate
from samplers import CHAINS, Run
from shared import HERE, build, conda_version, figure, machine, pin_cores, print_table, progress, timed
from summaries import Array, discrepancy, pooled, read_csv, summarise

# The draws of each chain, on both sides, and the variables that are judged.
EXAMPLES = {
    "pumps": (20_000, ["alpha", "beta", "theta"]),
    "coal": (2_000, ["early", "late", "change"]),
    "chicks": (10_000, ["mu", "between", "within", "theta"]),
    "faithful": (2_000, ["weight", "mean", "sd"]),
    "cars": (4_000, ["intercept", "included", "variance", "beta"]),
}


def median_rate(runs: list[Run]) -> float:
    return statistics.median(map(rate, runs))


def data(name: str) -> dict[str, Array]:
    table = pd.read_csv(HERE.parents[1] / "examples" / "data" / f"{name}.csv")
    if name == "chicks":
        table["feed"] = pd.factorize(table["feed"], sort=True)[0] + 1
    if name == "cars":
        x = table.drop(columns="mpg").to_numpy()
        return {"mpg": table["mpg"].to_numpy(), "x": (x - x.mean(axis=0)) / x.std(axis=0)}
    return {column: table[column].to_numpy() for column in table}


def ours(binary: Path, name: str, seed: int, folder: Path) -> Run:
    draws, variables = EXAMPLES[name]
    seconds = timed([binary, name, seed, draws, folder / "ours.csv"]).printed("seconds")
    return Run(seconds, summarise(read_csv([folder / "ours.csv"], variables), CHAINS))


def compare(binary: Path, name: str, seeds: range, folder: Path) -> list[str]:
    progress(name)
    own = [ours(binary, name, seed, folder) for seed in seeds]
    (draws, variables), models = EXAMPLES[name], sorted(HERE.glob(f"jags/{name}*.bug"))
    ways = [Job(model, data(name), variables, draws, uses_glm) for model in models for uses_glm in (True, False)]
    # A seed of its own picks the way, so that the luck of that choice is not counted.
    best = max(ways, key=lambda way: rate(jags(way, 0)))
    theirs = [jags(best, seed) for seed in seeds]
    summaries = [[run.summary for run in runs if run.summary] for runs in (own, theirs)]
    gap = discrepancy(*(pooled([summary.moments for summary in side]) for side in summaries))
    return [
        name,
        best.model.name + (", glm" if best.uses_glm else ""),
        *(figure(statistics.median(summary.bulk_ess for summary in side)) for side in summaries),
        *map(figure, (median_rate(own), median_rate(theirs), median_rate(own) / median_rate(theirs), gap)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    binary = build("gibbs")
    pin_cores()
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(binary, name, range(1, arguments.seeds + 1), Path(folder)) for name in arguments.only]
    print(f"JAGS {conda_version('jags')}, on {machine()}. Least bulk ESS; medians of {arguments.seeds} seeds.\n")
    header = ["Example", "JAGS's best way", "ESS", "JAGS ESS", "ESS/s", "JAGS ESS/s", "Ratio", "Largest gap in MCSEs"]
    print_table(header, rows)


if __name__ == "__main__":
    main()

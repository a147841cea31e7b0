"""The five Gibbs examples beside JAGS: four chains on two cores, with compilation and burn-in counted.

JAGS runs each way of writing a model with and without its glm module, and its best figure stands.
Neither side is timed for starting its process or writing its draws.
"""

import argparse
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from shared import BIN, CORES, HERE, build, conda_version, figure, machine, pin_cores, print_table, progress, timed
from summaries import Array, Columns, Summary, discrepancy, pooled, read_csv, summarise

CHAINS = 4
BURN_IN = 500
# The draws of each chain, on both sides, and the variables that are judged.
EXAMPLES = {
    "pumps": (20_000, ["alpha", "beta", "theta"]),
    "coal": (2_000, ["early", "late", "change"]),
    "chicks": (10_000, ["mu", "between", "within", "theta"]),
    "faithful": (2_000, ["weight", "mean", "sd"]),
    "cars": (4_000, ["intercept", "included", "variance", "beta"]),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    summary: Summary


def rate(runs: list[Run]) -> float:
    """The median over seeds of the least bulk ESS per second."""
    return statistics.median(run.summary.bulk_ess / run.seconds for run in runs)


def data(name: str) -> str:
    """An example's data in R's dump format."""
    table = pd.read_csv(HERE.parents[1] / "examples" / "data" / f"{name}.csv")
    if name == "chicks":
        table["feed"] = pd.factorize(table["feed"], sort=True)[0] + 1

    def vector(values: Array) -> str:
        return f"c({', '.join(map(str, values))})"

    lines = [f"{column} <- {vector(table[column].to_numpy())}" for column in table]
    if name == "cars":
        x = table.drop(columns="mpg").to_numpy()
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        lines = [lines[0], f"x <- structure({vector(x.ravel(order='F'))}, .Dim = c{x.shape})"]
    return "\n".join(lines) + "\n"


def jags(name: str, model: Path, uses_glm: bool, seed: int, folder: Path) -> Run:
    """One JAGS process on each core, with its share of the chains."""
    (draws, variables), each = EXAMPLES[name], CHAINS // CORES
    (folder / "data.R").write_text(data(name))
    (folder / "stamp").write_text('date +%s.%N > "$1"\n')
    for chain in range(CHAINS):
        start = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {CHAINS * seed + chain}\n'
        (folder / f"start{chain}.R").write_text(start)
    for core in range(CORES):
        script = [
            *(["load glm"] if uses_glm else []),
            f"system sh stamp began{core}",
            f'model in "{model}"',
            'data in "data.R"',
            f"compile, nchains({each})",
            *(f'parameters in "start{core * each + own}.R", chain({own + 1})' for own in range(each)),
            "initialize",
            f"update {BURN_IN}",
            *(f"monitor {variable}" for variable in variables),
            f"update {draws}",
            f"system sh stamp ended{core}",
            f'coda *, stem("core{core}")',
            "exit",
        ]
        (folder / f"script{core}").write_text("\n".join(script) + "\n")
    children = [
        subprocess.Popen([BIN / "jags", f"script{core}"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        for core in range(CORES)
    ]
    for child in children:
        errors = child.communicate()[1]
        if child.returncode:
            raise RuntimeError(f"JAGS failed on {model}:\n{errors.decode()}")
    began, ended = ([float((folder / f"{at}{core}").read_text()) for core in range(CORES)] for at in ("began", "ended"))
    files = [folder / f"core{core}chain{own + 1}.txt" for core in range(CORES) for own in range(each)]
    values = np.stack([pd.read_csv(file, sep=r"\s+", header=None)[1].to_numpy(dtype=float) for file in files])
    index = map(str.split, (folder / "core0index.txt").read_text().splitlines())
    columns: Columns = {label: values[:, int(first) - 1 : int(last)].ravel() for label, first, last in index}
    return Run(max(ended) - min(began), summarise(columns, CHAINS))


def ours(binary: Path, name: str, seed: int, folder: Path) -> Run:
    draws, variables = EXAMPLES[name]
    seconds = timed([binary, name, seed, draws, folder / "ours.csv"]).printed("seconds")
    return Run(seconds, summarise(read_csv([folder / "ours.csv"], variables), CHAINS))


def compare(binary: Path, name: str, seeds: range, folder: Path) -> list[str]:
    progress(name)
    own = [ours(binary, name, seed, folder) for seed in seeds]
    ways = [(model, uses_glm) for model in sorted(HERE.glob(f"jags/{name}*.bug")) for uses_glm in (True, False)]
    # A seed of its own picks the way, so that the luck of that choice is not counted.
    model, uses_glm = max(ways, key=lambda way: rate([jags(name, way[0], way[1], 0, folder)]))
    theirs = [jags(name, model, uses_glm, seed, folder) for seed in seeds]
    moments = [pooled([run.summary.moments for run in runs]) for runs in (own, theirs)]
    return [
        name,
        model.name + (", glm" if uses_glm else ""),
        *(figure(statistics.median(run.summary.bulk_ess for run in runs)) for runs in (own, theirs)),
        *(figure(value) for value in (rate(own), rate(theirs), rate(own) / rate(theirs), discrepancy(*moments))),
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

"""Compare the `network` example with pyAgrum and with the reference posteriors.

    benches/peers/run networks REFERENCE_DIR [--check exact|gibbs] [--most-cells N]

Both sides are timed for all posterior marginals on one thread, with engine set-up and without
parsing, as the median of the same number of runs. The exit status is 1 if a target is missed.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyagrum

from shared import HERE, print_table

EXACT_TOLERANCE = 1e-9
LEAST_SPEEDUP = 5.0
GIBBS_TOLERANCE = 0.02
MUST_CONVERGE = {"cancer", "asia", "child", "alarm", "insurance", "hepar2"}

Marginals = dict[str, list[float]]


@dataclass
class Case:
    """One network, with its evidence and its reference answers."""

    name: str
    path: Path
    evidence: dict[str, str]
    states: dict[str, list[str]]
    marginals: Marginals
    log_evidence: float

    def error(self, found: Marginals) -> float:
        """The largest absolute difference from the reference marginals."""
        return max(abs(a - b) for name, row in self.marginals.items() for a, b in zip(row, found[name], strict=True))


def read_cases(folder: Path) -> list[Case]:
    """The networks that `expected.json` lists."""
    networks = json.loads((folder / "expected.json").read_text())["networks"]
    return [
        Case(name, folder / each["file"], each["evidence"], each["states"], each["marginals"], each["log_p_evidence"])
        for name, each in networks.items()
    ]


def build_example() -> Path:
    """Builds the `network` example in the repository's own target folder."""
    root = HERE.parents[1]
    subprocess.run(
        ["cargo", "build", "--release", "--example", "network", "--target-dir", "target"], cwd=root, check=True
    )
    return root / "target/release/examples/network"


def run_ours(program: Path, case: Case, options: list[str]) -> dict[str, Any] | None:
    """What the example prints, or None if it says that it did not converge."""
    evidence = [word for pair in case.evidence.items() for word in ("--evidence", "=".join(pair))]
    done = subprocess.run([program, case.path, *evidence, *options], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        answer: dict[str, Any] = json.loads(done.stdout)
        return answer
    if "not converged" in done.stderr.lower():
        return None
    raise RuntimeError(f"{case.name}: {done.stderr}")


def load_pyagrum(case: Case) -> pyagrum.BayesNet:
    """The network as pyAgrum reads it, with plain words for any state names that hold punctuation."""
    content = case.path.read_bytes()
    text = (gzip.decompress(content) if case.path.suffix == ".gz" else content).decode()
    awkward = {state for states in case.states.values() for state in states if not state.replace("_", "").isalnum()}
    for number, state in enumerate(sorted(awkward, key=len, reverse=True)):
        text = text.replace(state, f"state{number}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.bif"
        path.write_text(text)
        return pyagrum.loadBN(str(path))


def time_pyagrum(case: Case, runs: int) -> float:
    """The median seconds of `LazyPropagation`, whose answers are checked too."""
    network = load_pyagrum(case)
    evidence = {name: case.states[name].index(state) for name, state in case.evidence.items()}
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        engine = pyagrum.LazyPropagation(network)
        engine.setNumberOfThreads(1)
        engine.setEvidence(evidence)
        engine.makeInference()
        posteriors = {name: engine.posterior(name) for name in case.marginals}
        seconds.append(time.perf_counter() - start)
        # Its BIF reader keeps single precision.
        if case.error({name: posterior.tolist() for name, posterior in posteriors.items()}) > 1e-5:
            raise RuntimeError(f"{case.name}: pyAgrum answered another question")
    return statistics.median(seconds)


def check_exact(program: Path, cases: list[Case], runs: int) -> bool:
    """Prints the errors and the times, and returns whether all met their targets."""
    rows, is_met = [], True
    for case in cases:
        ours = run_ours(program, case, ["--time", str(runs)])
        assert ours is not None
        error = max(case.error(ours["marginals"]), abs(ours["log_p_evidence"] - case.log_evidence))
        theirs = time_pyagrum(case, runs)
        ratio = theirs / ours["seconds"]
        rows.append([case.name, f"{error:.0e}", f"{1e3 * ours['seconds']:.3g}", f"{1e3 * theirs:.3g}", f"{ratio:.1f}"])
        is_met &= error <= EXACT_TOLERANCE and ratio >= LEAST_SPEEDUP
    print_table(["Network", "Largest error", "priorwise ms", "pyAgrum ms", "Ratio"], rows)
    return is_met


def check_gibbs(program: Path, cases: list[Case], options: list[str]) -> bool:
    """Prints the errors of Gibbs, and returns whether it was right or said that it may not be."""
    rows, is_met = [], True
    for case in cases:
        start = time.perf_counter()
        ours = run_ours(program, case, ["--method", "gibbs", *options])
        error = None if ours is None else case.error(ours["marginals"])
        shown = "not converged" if error is None else f"{error:.4f}"
        rows.append([case.name, shown, f"{time.perf_counter() - start:.2f}"])
        is_met &= case.name not in MUST_CONVERGE if error is None else error <= GIBBS_TOLERANCE
    print_table(["Network", "Largest error of Gibbs", "Seconds"], rows)
    return is_met


def main() -> int:
    """Runs the checks that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds networks/expected.json and the BIF files beside it")
    parser.add_argument("--program", type=Path, help="the example, if it is already built")
    parser.add_argument("--check", choices=["exact", "gibbs"], help="only this check")
    parser.add_argument("--runs", type=int, default=11, help="timed runs of each side")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--most-cells", help="a smaller size for the blocks of Gibbs")
    arguments = parser.parse_args()
    program = arguments.program or build_example()
    cases = read_cases(arguments.folder / "networks")
    is_met = True
    if arguments.check != "gibbs":
        is_met &= check_exact(program, cases, arguments.runs)
    if arguments.check != "exact":
        blocks = ["--most-cells", arguments.most_cells] if arguments.most_cells else []
        is_met &= check_gibbs(program, cases, ["--seed", arguments.seed, *blocks])
    print("Every target was met." if is_met else "A target was missed.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())

"""Times `priorwise summary` beside stansummary and beside pandas with ArviZ, file reading included."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shared import BIN, HERE, Finished, build, figure, machine, pin_cores, print_table, progress

CHAINS = 4
OUR_RUNS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def build_command() -> Path:
    """Builds the `priorwise` command as `cargo install` would."""
    root = HERE.parents[1]
    build_it = ["cargo", "build", "--release", "-p", "priorwise", "--features", "cli", "--bin", "priorwise"]
    subprocess.run([*build_it, "--target-dir", str(root / "target")], cwd=root, check=True)
    return root / "target/release/priorwise"


def measure(command: Sequence[object]) -> Cost:
    """Runs a command to its end. One that prints `seconds=` is charged that time alone."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        finished = Finished(time.perf_counter() - start, os.waitstatus_to_exitcode(status), False, output)
    if finished.status != 0:
        sys.exit(f"{command[0]} ended with status {finished.status}")
    seconds = finished.printed("seconds") if "seconds=" in output else finished.seconds
    return Cost(seconds, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)


def compare(writer: Path, command: Path, draws: int, variables: int) -> list[list[str]]:
    size = f"{CHAINS} x {draws:,} x {variables:,}"
    with tempfile.TemporaryDirectory() as scratch:
        measure([writer, "series", scratch, draws, variables])
        files = sorted(Path(scratch).glob("*.csv"))
        os.sync()
        progress(f"{size}: priorwise")
        runs = [measure([command, "summary", *files]) for _ in range(OUR_RUNS)]
        seconds = statistics.median(run.seconds for run in runs)
        cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
        costs = {"priorwise summary": Cost(seconds, cpu_seconds, max(run.peak_bytes for run in runs))}
        peers: dict[str, list[object]] = {
            "stansummary": [BIN / "cmdstan/bin/stansummary"],
            "pandas + arviz.summary": [sys.executable, "-m", "files.with_arviz"],
        }
        for name, peer in peers.items():
            progress(f"{size}: {name}")
            costs[name] = measure([*peer, *files])
    draws_bytes = 8 * CHAINS * draws * variables
    return [
        [
            size,
            name,
            *map(figure, [cost.seconds, cost.seconds / seconds, cost.cpu_seconds, cost.peak_bytes / draws_bytes]),
        ]
        for name, cost in costs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, choices=[1, 10, 100], default=1, help="divide the sizes, for a trial")
    shrink = parser.parse_args().shrink
    writer, command = build("files"), build_command()
    pin_cores()
    rows = compare(writer, command, 1000, 10_000 // shrink) + compare(writer, command, 250_000 // shrink, 10)
    print(
        f"On {machine()}, with the files in the page cache. Ours is the median of {OUR_RUNS} runs, and each peer ran "
        "once. Python's wall time leaves out its start and its imports.\n"
    )
    print_table(
        ["Chains x draws x variables", "Tool", "Seconds", "Over ours", "CPU seconds", "Peak memory / draws"], rows
    )


if __name__ == "__main__":
    main()

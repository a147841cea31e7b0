"""The cost of checkpoints, the memory of a streamed run, and one chain on two threads or two ranks."""

import argparse
import os
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shared import PEERS, Finished, build, figure, machine, pin_cores, print_table, progress, timed

REPEATS = 3
SHARED_MEMORY_ONLY = {"pml": "ob1", "btl": "self,vader", "osc": "sm", "plm": "isolated", "oob_tcp_if_include": "lo"}


def run(command: Sequence[object]) -> Finished:
    """Runs a command that must succeed."""
    finished = timed(command)
    if finished.status != 0:
        raise SystemExit(finished.output)
    return finished


def in_new_folder(binary: Path, mode: str) -> Finished:
    """Runs one mode in a folder on the disk, since /tmp may be in memory."""
    progress(mode)
    with tempfile.TemporaryDirectory(dir=PEERS) as folder:
        return run([binary, mode, folder])


def checkpoints(binary: Path) -> None:
    """Times one run in memory, streamed with checkpoints at its ends alone, and with the default ones."""
    modes = {"in-memory": "In memory", "streamed": "Streamed, no checkpoints between", "checkpointed": "Default"}
    rounds = [{mode: in_new_folder(binary, mode).printed("seconds") for mode in modes} for _ in range(REPEATS)]
    times = {mode: sorted(each[mode] for each in rounds) for mode in modes}
    medians = {mode: statistics.median(times[mode]) for mode in modes}
    print_table(
        ["Eight schools, NUTS, 4 x 500,000 draws", "Median seconds", "Range"],
        [
            [name, figure(medians[mode]), f"{times[mode][0]:.2f} to {times[mode][-1]:.2f}"]
            for mode, name in modes.items()
        ],
    )
    to_streamed, to_memory = (medians["checkpointed"] / medians[mode] - 1 for mode in ("streamed", "in-memory"))
    print(f"The default takes {to_streamed:+.1%} against streaming alone, and {to_memory:+.1%} against memory.\n")


def memory(binary: Path) -> None:
    """Streams 1e7 draws, and prints their summary and verdict."""
    finished = in_new_folder(binary, "memory")
    megabytes, seconds = finished.printed("peak_kib") * 1024 / 1e6, finished.printed("seconds")
    print(f"1e7 streamed draws of 10 parameters: a peak of {figure(megabytes)} MB, in {figure(seconds)} s.\n")


def speed_ups(binary: Path) -> None:
    """Compares the time of a gradient, since the draws, and so the number of gradients, depend on the ranks."""
    mpirun = ["mpirun", *(word for setting in SHARED_MEMORY_ONLY.items() for word in ("--mca", *setting))]
    mpirun += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    rows = []
    for kind in ["threads", "ranks"]:
        progress(kind)
        one, two = (
            run([binary, kind, count] if kind == "threads" else [*mpirun, "-n", count, binary, kind])
            for count in (1, 2)
        )
        costs = [1e3 * each.printed("seconds") / each.printed("evaluations") for each in (one, two)]
        seconds = [each.printed("seconds") for each in (one, two)]
        rows.append([kind.capitalize(), *map(figure, [*seconds, *costs, costs[0] / costs[1]])])
    header = ["Logistic regression, 1e6 rows, one chain", "Seconds on 1", "On 2", "ms a gradient on 1", "On 2", "Ratio"]
    print_table(header, rows)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    built = build("long_runs", features="mpi")
    pin_cores()
    print(f"On {machine()}.\n", flush=True)
    for measure in (speed_ups, checkpoints, memory):
        measure(built)

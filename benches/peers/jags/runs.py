"""Runs JAGS once, with compilation and burn-in counted, but not starting its process or writing its draws."""

import subprocess
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from samplers import CHAINS, Run
from shared import BIN, CORES
from summaries import Columns, summarise

BURN_IN = 500


@dataclass(frozen=True)
class Job:
    model: Path
    data: Mapping[str, ArrayLike]
    variables: Collection[str]
    draws: int
    uses_glm: bool = False
    start: Mapping[str, ArrayLike] = field(default_factory=dict)


def dumped(values: Mapping[str, ArrayLike]) -> str:
    """In R's dump format."""

    def one(value: ArrayLike) -> str:
        array = np.asarray(value)
        vector = f"c({', '.join(map(str, array.ravel(order='F')))})"
        return f"structure({vector}, .Dim = c{array.shape})" if array.ndim > 1 else vector

    return "".join(f"{name} <- {one(value)}\n" for name, value in values.items())


def jags(job: Job, seed: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return in_folder(job, seed, Path(folder))


def in_folder(job: Job, seed: int, folder: Path) -> Run:
    """One JAGS process on each core, with its share of the chains."""
    each = CHAINS // CORES
    (folder / "data.R").write_text(dumped(job.data))
    (folder / "stamp").write_text('date +%s.%N > "$1"\n')
    for chain in range(CHAINS):
        stream = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {CHAINS * seed + chain}\n'
        (folder / f"start{chain}.R").write_text(stream + dumped(job.start))
    for core in range(CORES):
        script = [
            *(["load glm"] if job.uses_glm else []),
            f"system sh stamp began{core}",
            f'model in "{job.model}"',
            'data in "data.R"',
            f"compile, nchains({each})",
            *(f'parameters in "start{core * each + own}.R", chain({own + 1})' for own in range(each)),
            "initialize",
            f"update {BURN_IN}",
            *(f"monitor {variable}" for variable in job.variables),
            f"update {job.draws}",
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
            raise RuntimeError(f"JAGS failed on {job.model}:\n{errors.decode()}")
    began, ended = ([float((folder / f"{at}{core}").read_text()) for core in range(CORES)] for at in ("began", "ended"))
    files = [folder / f"core{core}chain{own + 1}.txt" for core in range(CORES) for own in range(each)]
    values = np.stack([pd.read_csv(file, sep=r"\s+", header=None)[1].to_numpy(dtype=float) for file in files])
    index = map(str.split, (folder / "core0index.txt").read_text().splitlines())
    columns: Columns = {label: values[:, int(first) - 1 : int(last)].ravel() for label, first, last in index}
    return Run(max(ended) - min(began), summarise(columns, CHAINS))

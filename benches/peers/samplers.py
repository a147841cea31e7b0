"""Runs each tool's NUTS once on one posterior, and measures it."""

import argparse
import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow

from shared import BIN, CORES, HERE, PEERS, Finished, progress, timed
from summaries import Columns, Moments, Summary, read_csv, summarise

CHAINS = 4
DRAWS = 1000


@dataclass(frozen=True)
class Posterior:
    """A posterior named `DATA-MODEL`, whose data is `folder/data/DATA.json`."""

    name: str
    folder: Path
    variables: Collection[str]
    reference: Moments | None = None
    peer_chains: int = CHAINS

    @property
    def short_name(self) -> str:
        return self.name.partition("-")[0]

    @property
    def data(self) -> Path:
        return self.folder / "data" / f"{self.short_name}.json"

    def compiled(self, suffix: str) -> Path:
        return PEERS / "stan" / f"{self.short_name}.{suffix}"

    def for_nutpie(self) -> Any:
        return nutpie_model(self.compiled("so"), self.data)

    def for_stanli(self) -> Any:
        return stanli_model(self.compiled("stan"), self.data)

    def stopped_nutpie(self, sampler: Any, seconds: float) -> "Run":
        sampler.cancel()
        return Run(seconds, stopped=True)

    def summary(self, columns: Columns, chains: int) -> Summary:
        return summarise(columns, chains)

    def summary_of_peer(self, columns: Columns) -> Summary:
        return self.summary(columns, self.peer_chains)


@dataclass(frozen=True)
class Run:
    """One seed of one sampler. It has no summary if it failed, or if it makes only `figures`.

    One that was stopped has none either, unless its seconds and summary are projections to a whole run.
    """

    seconds: float
    summary: Summary | None = None
    gradients: float | None = None
    stopped: bool = False
    figures: dict[str, float] = field(default_factory=dict)


def posteriordb(reference_folder: Path) -> list[Posterior]:
    """The public posteriors under the reference folder."""
    folder = reference_folder / "posteriordb"
    paths = sorted((folder / "reference").glob("*.json"), key=lambda path: path.name.lower())
    if not paths:
        raise SystemExit(f"found no {folder}/reference/*.json: README.md describes the reference folder")
    references = {path.stem: json.loads(path.read_text())["variables"] for path in paths}
    return [
        Posterior(name, folder, {scalar.partition("[")[0] for scalar in reference}, reference)
        for name, reference in references.items()
    ]


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="posteriors with one in their name")
    parser.add_argument("--skip", nargs="+", default=[], metavar="WORD", help="posteriors with none in their name")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 101), metavar="N", help="seeds 1 to N (5)")
    return parser


def chosen(posteriors: list[Posterior], arguments: argparse.Namespace) -> list[Posterior]:
    """The posteriors that `--only` and `--skip` leave."""
    for word in arguments.only + arguments.skip:
        if not any(word in posterior.name for posterior in posteriors):
            raise SystemExit(f"no posterior's name contains {word!r}: {', '.join(p.name for p in posteriors)}")
    return [
        posterior
        for posterior in posteriors
        if any(word in posterior.name for word in arguments.only)
        and not any(word in posterior.name for word in arguments.skip)
    ]


def compile_stan(posteriors: Iterable[Posterior]) -> None:
    make([posterior.short_name for posterior in posteriors])


def make(targets: list[str]) -> None:
    if targets:
        subprocess.run([BIN / "make", f"-j{CORES}", f"PEERS={PEERS}", *targets], cwd=HERE / "stan", check=True)


def call_cmdstan(posterior: Posterior, method: list[str], seed: int, out: Path, limit: float) -> Finished:
    common = ["data", f"file={posterior.data}", "random", f"seed={seed}", "output", f"file={out}", "refresh=0"]
    return timed([posterior.compiled("cmdstan"), *method, *common, f"num_threads={CORES}"], limit)


def sampling_method(posterior: Posterior, metric: str, option: str) -> list[str]:
    sizes = [f"num_samples={DRAWS}", f"num_chains={posterior.peer_chains}"]
    return ["sample", *sizes, option, "algorithm=hmc", f"metric={metric}"]


def cmdstan(posterior: Posterior, seed: int, limit: float, metric: str, count_gradients: bool = False) -> Run:
    """Counting gradients makes CmdStan write its warm-up out too, so such a run's time is not to be used."""
    method = sampling_method(posterior, metric, f"save_warmup={int(count_gradients)}")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "draws.csv"
        finished = call_cmdstan(posterior, method, seed, out, limit)
        if finished.status != 0:
            return Run(finished.seconds, stopped=finished.stopped)
        files = sorted(Path(folder).glob("*.csv"))
        if count_gradients:
            return Run(finished.seconds, gradients=float(read_csv(files, ["n_leapfrog__"])["n_leapfrog__"].sum()))
        return Run(finished.seconds, posterior.summary_of_peer(read_csv(files, posterior.variables)))


@functools.cache
def nutpie_model(library: Path, data: Path) -> Any:
    return nutpie_library(library).with_data(**json.loads(data.read_text()))


@functools.lru_cache(maxsize=1)
def stanli_model(program: Path, data: Path) -> Any:
    """stanli's library has BridgeStan's interface, and takes the program among the data."""
    import stanli

    mir = stanli.stan_to_mir(program.read_text(), fast_math=True)
    bridge = stanli.bridgestan_model(mir=mir, data=str(data))
    return nutpie_library(Path(bridge.lib_path)).with_data(**json.loads(bridge.data))


def nutpie_library(library: Path) -> Any:
    """What `nutpie.compile_stan_model` returns, for a library that is already compiled."""
    from nutpie import _lib
    from nutpie.compile_stan import CompiledStanModel

    return CompiledStanModel(code="", library=_lib.StanLibrary(str(library)), dims={}, _coords={}, model=None, data={})


def dimension(posterior: Posterior) -> int:
    return int(posterior.for_nutpie().n_dim)


def nutpie(posterior: Posterior, seed: int, limit: float, adaptation: str, on_stanli: bool = False) -> Run:
    from nutpie import sample

    try:
        model, chains = posterior.for_stanli() if on_stanli else posterior.for_nutpie(), posterior.peer_chains
    except RuntimeError as refusal:
        progress(str(refusal))
        return Run(limit)
    settings = {"draws": DRAWS, "chains": chains, "cores": CORES, "seed": seed, "adaptation": adaptation}
    start = time.perf_counter()
    sampler = sample(model, **settings, progress_bar=False, return_raw_trace=True, blocking=False)
    try:
        trace = sampler.wait(timeout=limit)
    except TimeoutError:
        return posterior.stopped_nutpie(sampler, limit)
    except RuntimeError as error:
        progress(str(error))
        return Run(time.perf_counter() - start)
    seconds = time.perf_counter() - start

    draws, statistics = nutpie_chains(trace)
    columns = nutpie_columns(model, [chain[-DRAWS:] for chain in draws], posterior.variables)
    gradients = sum(float(chain["n_steps"].to_numpy().sum()) for chain in statistics)
    return Run(seconds, posterior.summary_of_peer(columns), gradients)


def nutpie_chains(trace: Any) -> list[list[Any]]:
    """Each chain's draws, and each chain's statistics, with warm-up."""
    return [[pyarrow.record_batch(chain) for chain in part] for part in trace.get_arrow_trace()]


def nutpie_columns(model: Any, chains: list[Any], variables: Collection[str]) -> Columns:
    columns: Columns = {}
    for variable in sorted(variables):
        values = pyarrow.concat_arrays([chain[variable] for chain in chains])
        if model.shapes[variable]:
            elements = values.flatten().to_numpy().reshape(len(values), -1).T
            for index, element in zip(np.ndindex(*model.shapes[variable]), elements, strict=True):
                columns[f"{variable}[{','.join(str(i + 1) for i in index)}]"] = element
        else:
            columns[variable] = values.to_numpy()
    return columns


def priorwise(binary: Path, posterior: Posterior, seed: int, limit: float, flags: list[str]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "draws.csv"
        arguments = [posterior.folder, posterior.name, "--seed", seed, "--draws", DRAWS, "--out", out, *flags]
        finished = timed([binary, *arguments], limit)
        if finished.stopped or not out.exists():
            progress(finished.output)
            return Run(finished.seconds, stopped=finished.stopped)
        summary = posterior.summary(read_csv([out], posterior.variables), CHAINS)
    return Run(finished.printed("seconds"), summary, finished.printed("evaluations"))

"""Default runs of Stan programs, from source text to draws, beside stanli alone and under nutpie."""

import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import nutpie
import stanli

from samplers import CHAINS, DRAWS, nutpie_chains, nutpie_columns, stanli_model
from shared import CORES, PEERS, figure, geometric_mean, machine, pin_cores, print_table, progress, timed
from stan_programs import folder
from summaries import Columns, discrepancy, read_raw, summarise_wide

SECONDS = 10.0
# Our run is told to stop this much sooner, since it then judges its draws.
RESERVE = 0.7
RHAT, ESS, MATCH_WITHIN = 1.01, 400, 5.3
OURS, NUTPIE, STANLI = "priorwise", "nutpie", "stanli"


@dataclass
class Result:
    """Diagnostics are the worst over the program's parameters. `off` is from the reference, in standard errors."""

    seconds: float = SECONDS
    ess: float = 0.0
    rhat: float = np.inf
    off: float = np.nan
    note: str = ""

    @property
    def has_converged(self) -> bool:
        return self.seconds <= SECONDS and self.rhat <= RHAT and self.ess >= ESS

    @property
    def rate(self) -> float:
        return self.ess / self.seconds

    def __str__(self) -> str:
        return figure(self.rate) if self.has_converged else f"(R-hat {figure(self.rhat)}, ESS {self.ess:.0f})"


class Job:
    def __init__(self, program: Path, seed: int) -> None:
        self.program, self.data, self.seed = program, program.with_suffix(".json"), seed
        path = program.with_suffix(".reference.json")
        self.reference = json.loads(path.read_text())["variables"] if path.exists() else {}
        self.parameters = folder.variables(stanli.Model(stan_code=folder.bare(program), data=str(self.data)))
        self.variables = list(dict.fromkeys(self.parameters + [name.partition("[")[0] for name in self.reference]))

    def result(self, seconds: float, columns: Columns, note: str = "") -> Result:
        # A Cholesky factor has elements that are fixed at 0 or 1.
        is_free = {name: column.any() and (column != 1).any() for name, column in columns.items()}
        own = {name: it for name, it in columns.items() if name.partition("[")[0] in self.parameters and is_free[name]}
        if not own or len(next(iter(own.values()))) < 8 * CHAINS:
            return Result(seconds, note=note)
        summary, off = summarise_wide(own, CHAINS, list(own)[:1]), np.nan
        if self.reference:
            known = {name: columns[name] for name in self.reference}
            off = discrepancy(summarise_wide(known, CHAINS, known).moments, self.reference)
        return Result(seconds, summary.bulk_ess, summary.rhat, off, note)

    def ours(self, binary: Path) -> Result:
        with tempfile.NamedTemporaryFile() as out:
            settings = [self.seed, SECONDS - RESERVE, out.name, *self.variables]
            finished = timed([binary, "sample", self.program, self.data, *settings], 2 * SECONDS)
            note = " ".join(finished.output.split())
            if finished.status != 0:
                return Result(finished.seconds, note=note)
            return self.result(finished.printed("seconds"), read_raw(Path(out.name), CHAINS), note)

    def nutpie(self, draws: int) -> Result:
        """All chains run at once, so that a run that meets the limit has draws of each."""
        start = time.perf_counter()
        model = stanli_model(self.program, self.data)
        settings = {"draws": draws, "chains": CHAINS, "cores": CHAINS, "seed": self.seed, "progress_bar": False}
        sampler = nutpie.sample(model, **settings, return_raw_trace=True, blocking=False)
        try:
            trace = sampler.wait(timeout=max(SECONDS - (time.perf_counter() - start), 0.1))
        except TimeoutError:
            trace = sampler.abort()
        seconds, (chains, statistics) = min(time.perf_counter() - start, SECONDS), nutpie_chains(trace)
        warm_ups = [int(chain["tuning"].to_numpy(zero_copy_only=False).sum()) for chain in statistics]
        length = min(len(chain) - warm_up for chain, warm_up in zip(chains, warm_ups, strict=True)) // 2 * 2
        if len(chains) < CHAINS or length <= 0:
            return Result(note="in warm-up")
        kept = [chain.slice(warm_up, length) for chain, warm_up in zip(chains, warm_ups, strict=True)]
        return self.result(seconds, nutpie_columns(model, kept, self.variables))

    def stanli(self) -> Result:
        start = time.perf_counter()
        model = stanli.Model(stan_file=str(self.program), data=str(self.data), fast_math=True)
        fit = model.sample(seed=self.seed, refresh=0, parallel_chains=CORES)
        seconds, names = time.perf_counter() - start, model.constrained_names
        return self.result(
            seconds, {it: fit.draws(it).ravel() for it in names if it.partition("[")[0] in self.variables}
        )


def apart(run: Callable[[], Result], limit: float) -> Result:
    """In a process of its own, which can be stopped and keeps no cache."""

    def answer() -> None:
        try:
            sender.send(run())
        except (RuntimeError, ValueError) as error:
            sender.send(Result(note=str(error)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=answer)
    child.start()
    result: Result = receiver.recv() if receiver.poll(limit) else Result(note="stopped")
    child.kill()
    child.join()
    return result


def peers(job: Job) -> dict[str, Result]:
    """nutpie draws for the whole time if its default run is too short. stanli gets the time in which it could lead."""
    first = best = apart(partial(job.nutpie, DRAWS), 3 * SECONDS)
    if not first.has_converged and first.seconds < 0.8 * SECONDS and first.rhat < 1.5:
        best = apart(partial(job.nutpie, int(2 * DRAWS * SECONDS / first.seconds)), 6 * SECONDS)
    if first.seconds >= SECONDS and first.note != "stopped":
        return {NUTPIE: best}
    return {NUTPIE: best, STANLI: apart(job.stanli, min(1 + 4 * first.seconds, SECONDS + 1))}


def report(stored: dict[str, dict[str, Result]]) -> None:
    ratios: dict[str, float] = {}

    def row(name: str, each: dict[str, Result]) -> list[str]:
        ours, rates = (
            each.get(OURS, Result()),
            [it.rate for tool, it in each.items() if tool != OURS and it.has_converged],
        )
        if ours.has_converged and rates:
            ratios[name] = ours.rate / max(rates)
        cells = [str(each.get(tool, "-")) for tool in (OURS, NUTPIE, STANLI)]
        return [name, figure(ours.seconds), *cells, figure(ratios.get(name, np.nan)), figure(ours.off)]

    print(f"Least bulk ESS per second from source text to draws, on {machine()}.\n")
    header = ["Posterior", "Our seconds", OURS, NUTPIE, STANLI, "Ratio", "Standard errors off"]
    print_table(header, [row(*it) for it in stored.items()])
    for tool in (OURS, NUTPIE, STANLI):
        count = sum(tool in each and each[tool].has_converged for each in stored.values())
        print(f"- {tool}: {count} of {len(stored)} reach R-hat {RHAT} and ESS {ESS} within {SECONDS:g} s")
    slow = ", ".join(name for name, ratio in ratios.items() if ratio < 2)
    print(f"- Geometric mean of {len(ratios)} ratios: {figure(geometric_mean(ratios.values()))}. Under 2: {slow}")
    offs = [each[OURS].off for each in stored.values() if OURS in each and not np.isnan(each[OURS].off)]
    print(f"- {sum(off <= MATCH_WITHIN for off in offs)} of {len(offs)} are within {MATCH_WITHIN} of their reference")


def main() -> None:
    parser = folder.options(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sides", nargs="*", default=["ours", "peers"], help="which to measure; the rest is as stored")
    arguments = parser.parse_args()
    binary, stored = folder.binary(arguments) if "ours" in arguments.sides else None, {}
    pin_cores()
    for program in folder.programs(arguments):
        path, new = PEERS / "stan_programs" / f"{program.stem}.{arguments.seed}.json", {}
        old = {tool: Result(**it) for tool, it in json.loads(path.read_text()).items()} if path.exists() else {}
        if arguments.sides:
            job = Job(program, arguments.seed)
            new = ({OURS: job.ours(binary)} if binary else {}) | (peers(job) if "peers" in arguments.sides else {})
        for tool, it in new.items():
            progress(f"{program.stem}, {tool}: {it.seconds:.3f} s, {it} {re.sub(r'Converged.*(?=evalu)', '', it.note)}")
        stored[program.stem] = old | new
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({tool: asdict(it) for tool, it in stored[program.stem].items()}))
    report(stored)


if __name__ == "__main__":
    main()

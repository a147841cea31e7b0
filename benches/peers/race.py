"""Races NUTS in priorwise against CmdStan and nutpie, on Stan's gradients and stanli's, sparing the slow peers."""

import argparse
import dataclasses
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Self

import samplers
from samplers import CHAINS, DRAWS, Posterior, Run
from shared import PEERS, build, conda_version, figure, geometric_mean, machine, pin_cores, print_table, progress
from summaries import Moments, Summary, discrepancy, pooled

CMDSTAN_METRICS = {"CmdStan diagonal": "diag_e", "CmdStan dense": "dense_e"}
OURS, OURS_BY_ROW = "priorwise", "priorwise without sufficient statistics"

# Likely winners go first, since they set the others' time limits. The order changes nothing else.
DIAGONAL = ["nutpie diagonal", "nutpie diagonal on stanli", "CmdStan diagonal"]
CORRELATED = ["nutpie low-rank", "nutpie low-rank on stanli", "CmdStan dense"]
ORDER_WHEN_SMALL, ORDER_WHEN_LARGE = CORRELATED + DIAGONAL, DIAGONAL + CORRELATED
SMALL = 30

MATCH_WITHIN = 5.3
BAD_RHAT = 1.05
GENEROSITY = 5
CONTENDER_WITHIN = 3
CHEAP_SECONDS = 0.5
SHORTEST_LIMIT, LONGEST_LIMIT = 3.0, 120.0
SECONDS_FOR_SEEDS = 60.0
# The warm-up of a peer has too few draws for a dense metric on more parameters than this.
DENSE_UP_TO = 1000


@dataclass(frozen=True)
class Peer:
    name: str
    # From the seed and the time limit.
    run: Callable[[Posterior, int, float], Run]
    suits: Callable[[Posterior], bool] = lambda _: True


def is_narrow(posterior: Posterior) -> bool:
    return samplers.dimension(posterior) <= DENSE_UP_TO


STAN_PEERS = [
    Peer("CmdStan diagonal", partial(samplers.cmdstan, metric="diag_e")),
    Peer("CmdStan dense", partial(samplers.cmdstan, metric="dense_e"), is_narrow),
    Peer("nutpie diagonal", partial(samplers.nutpie, adaptation="diag")),
    Peer("nutpie low-rank", partial(samplers.nutpie, adaptation="low_rank")),
    Peer("nutpie diagonal on stanli", partial(samplers.nutpie, adaptation="diag", on_stanli=True)),
    Peer("nutpie low-rank on stanli", partial(samplers.nutpie, adaptation="low_rank", on_stanli=True)),
]


@dataclass(frozen=True)
class Field:
    """Who takes part: our binary, under each name with its flags, and the peers."""

    binary: str
    ours: dict[str, list[str]]
    peers: list[Peer]


POSTERIORDB = Field("posteriordb", {OURS: [], OURS_BY_ROW: ["--no-sufficient-statistics"]}, STAN_PEERS)


@dataclass
class Results:
    """Each sampler's runs on one posterior by seed, and when each side was measured."""

    runs: dict[str, list[Run]] = field(default_factory=dict)
    measured: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def path(posterior: Posterior) -> Path:
        return PEERS / "results" / f"{posterior.name}.json"

    @classmethod
    def load(cls, posterior: Posterior) -> Self:
        if not cls.path(posterior).exists():
            return cls()
        stored = json.loads(cls.path(posterior).read_text())
        runs = {
            name: [Run(**run | {"summary": run["summary"] and Summary(**run["summary"])}) for run in runs]
            for name, runs in stored["runs"].items()
        }
        return cls(runs, stored["measured"])

    def save(self, posterior: Posterior) -> None:
        path = self.path(posterior)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(self, default=vars))
        path.with_suffix(".part").replace(path)

    def add(self, posterior: Posterior, sampler: str, run: Run) -> None:
        self.runs.setdefault(sampler, []).append(run)
        self.save(posterior)
        outcome = "stopped" if run.stopped else ", ".join(f"{k} {v:.10g}" for k, v in run.figures.items()) or "FAILED"
        if run.summary:
            outcome = f"ESS {run.summary.bulk_ess:.0f}, {figure(rate(run))}/s, R-hat {run.summary.rhat:.3f}"
            if reference := self.reference(posterior):
                outcome += f", {discrepancy(run.summary.moments, reference):.1f} MCSE off"
        progress(f"{posterior.short_name}, {sampler}, seed {len(self.runs[sampler])}: {run.seconds:.4f} s, {outcome}")

    def forget(self, side: str, names: list[str], now: str) -> None:
        self.runs = {name: runs for name, runs in self.runs.items() if name not in names}
        self.measured[side] = now

    def peers_by_rate(self) -> list[str]:
        peers = [name for name in self.runs if not name.startswith(OURS)]
        return sorted(peers, key=lambda name: -median(map(rate, self.runs[name])))

    def reference(self, posterior: Posterior) -> Moments | None:
        """The published answer, or else the pooled runs of the best peer that converged."""
        if posterior.reference:
            return posterior.reference
        for name in self.peers_by_rate():
            if moments := [run.summary.moments for run in self.runs[name] if run.summary and converged(run)]:
                return pooled(moments)
        return None


def rate(run: Run) -> float:
    return run.summary.bulk_ess / run.seconds if run.summary else 0.0


def converged(run: Run) -> bool:
    return run.summary is not None and run.summary.rhat <= BAD_RHAT


def matches(run: Run, reference: Moments | None) -> bool:
    return bool(run.summary and reference and discrepancy(run.summary.moments, reference) <= MATCH_WITHIN)


def time_limit(earlier: list[Run]) -> float:
    """When a run could no longer take the lead, even with a generous ESS."""
    good = [run for run in earlier if converged(run)]
    if not good:
        return LONGEST_LIMIT
    generous_ess = GENEROSITY * max(rate(run) * run.seconds for run in good)
    return min(max(generous_ess / max(map(rate, good)), SHORTEST_LIMIT), LONGEST_LIMIT)


def run_peers(posterior: Posterior, peers: list[Peer], results: Results, seeds: int) -> None:
    order = ORDER_WHEN_SMALL if samplers.dimension(posterior) <= SMALL else ORDER_WHEN_LARGE
    runners = {peer.name: peer.run for peer in peers if peer.suits(posterior)}
    first: dict[str, Run] = {}
    for name in sorted(runners, key=lambda name: [*order, name].index(name)):
        first[name] = runners[name](posterior, 1, time_limit(list(first.values())))
        results.add(posterior, name, first[name])

    best_rate = max(map(rate, first.values()))
    for name, run in first.items():
        if not run.stopped and (CONTENDER_WITHIN * rate(run) >= best_rate or run.seconds < CHEAP_SECONDS):
            for seed in range(2, min(seeds, int(SECONDS_FOR_SEEDS / run.seconds)) + 1):
                results.add(posterior, name, runners[name](posterior, seed, LONGEST_LIMIT))

    if (best := results.peers_by_rate()[0]) in CMDSTAN_METRICS and first[best].seconds < SECONDS_FOR_SEEDS / 2:
        again = samplers.cmdstan(posterior, 1, LONGEST_LIMIT, CMDSTAN_METRICS[best], count_gradients=True)
        results.runs[best][0] = dataclasses.replace(first[best], gradients=again.gradients)
        results.save(posterior)


def peer_cell(runs: list[Run], reference: Moments | None, seeds: int) -> str:
    if not runs:
        return "-"
    if runs[0].stopped:
        return f"stopped at {figure(runs[0].seconds)} s"
    marks = "†" * (not all(map(converged, runs))) + "‡" * any(converged(r) and not matches(r, reference) for r in runs)
    return figure(median(map(rate, runs))) + marks + (f" ({len(runs)})" if len(runs) < seeds else "")


def details(runs: list[Run]) -> list[str]:
    """Medians of seconds, bulk ESS, tail ESS per second, and bulk ESS per thousand gradients."""
    summarised = [(run, run.summary) for run in runs if run.summary]
    columns = [
        [run.seconds for run, _ in summarised],
        [summary.bulk_ess for _, summary in summarised],
        [summary.tail_ess / run.seconds for run, summary in summarised],
        [1000 * summary.bulk_ess / run.gradients for run, summary in summarised if run.gradients],
    ]
    return [figure(median(values) if values else math.nan) for values in columns]


def least(values: list[float]) -> float:
    return math.nan if any(map(math.isnan, values)) else min(values, default=math.nan)


def report(posteriors: list[Posterior], entered: Field) -> None:
    names = [peer.name for peer in entered.peers]
    stored = [(posterior, results) for posterior in posteriors if (results := Results.load(posterior)).runs]
    seeds = max((len(runs) for _, results in stored for runs in results.runs.values()), default=0)
    rates, others, bounds = [], [], []
    ratios: dict[str, list[float]] = {name: [] for name in entered.ours}
    for posterior, results in stored:
        reference = results.reference(posterior)
        best = next(iter(results.peers_by_rate()), "-")
        best_rate = median(map(rate, results.runs[best])) if best in results.runs else math.nan
        row = [posterior.short_name, *(peer_cell(results.runs.get(n, []), reference, seeds) for n in names)]
        for name in entered.ours:
            counted = [rate(run) if matches(run, reference) else 0.0 for run in results.runs.get(name, [])]
            ours = median(counted) if counted else math.nan
            ratios[name].append(ours / best_rate if best_rate else math.nan)
            marks = "†" * (not all(map(converged, results.runs.get(name, [])))) + "‡" * counted.count(0.0)
            row += [figure(ours) + marks, figure(ratios[name][-1])]
        rates.append(row)
        pairs = zip(details(results.runs.get(best, [])), details(results.runs.get(OURS, [])), strict=True)
        others.append([posterior.short_name, best, *(cell for pair in pairs for cell in pair)])
        if limits := [r[0].seconds for name, r in results.runs.items() if name in names and r[0].stopped]:
            bounds.append(f"{posterior.short_name} {figure(min(limits) * best_rate)}")
    for label, combine in [("Geometric mean", geometric_mean), ("Least", least)]:
        cells = [cell for values in ratios.values() for cell in ("", figure(combine(values)))]
        rates.append([label, *[""] * len(names), *cells])

    if any(len(set(results.measured.values())) > 1 for _, results in stored):
        print("**For tuning only: on some posteriors, priorwise and the peers were measured in different runs.**\n")
    print(
        f"Minimum bulk ESS per second over the compared variables: {CHAINS} chains of {DRAWS:,} draws on {machine()}, "
        f"default warm-up counted, compilation not. Median of {seeds} seeds, or of the number in brackets. "
        f"CmdStan {conda_version('cmdstan')}, nutpie {version('nutpie')}, stanli {version('stanli')}. "
        "Ratios are to the best peer.\n"
    )
    print_table(["Posterior", *names, *(cell for name in entered.ours for cell in (name, "Ratio"))], rates)
    print(
        f"† R-hat above {BAD_RHAT} on some seed. ‡ A mean or sd more than {MATCH_WITHIN} combined Monte Carlo standard "
        "errors from the reference. A peer keeps its figure in both cases. For priorwise each ‡ is one seed, which "
        "counts as 0.\n\n"
        "CmdStan's time is its whole process, with reading the data and writing the draws to files. nutpie's is "
        "sampling into memory, without loading the model or converting to xarray. priorwise's is building the model "
        "and sampling into memory.\n\n"
        f"A peer gets as many seeds as fit in {SECONDS_FOR_SEEDS:g} s if its first is within a factor of "
        f"{CONTENDER_WITHIN} of the best, or takes under {CHEAP_SECONDS} s. A dense metric is tried up to "
        f"{DENSE_UP_TO:,} parameters. A first seed is stopped, never before {SHORTEST_LIMIT:g} s, once it would need "
        f"{GENEROSITY} times the ESS of any earlier converged peer to lead, or at {LONGEST_LIMIT:g} s."
        + (f" To lead, a stopped run would have needed an ESS above: {', '.join(bounds)}.\n" if bounds else "\n")
    )
    print("The best peer beside priorwise. Gradients include warm-up's; CmdStan's come from its first seed.\n")
    measures = ["Seconds", "Bulk ESS", "Tail ESS/s", "ESS per 1,000 gradients"]
    print_table(["Posterior", "Best peer", *(f"{m}: {side}" for m in measures for side in ("peer", "ours"))], others)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = samplers.options(description)
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--ours-only", action="store_true", help="compare with the peers' stored results, for tuning")
    side.add_argument("--peers-only", action="store_true", help="measure and store the peers alone")
    side.add_argument("--report", action="store_true", help="run nothing, and print the stored results")
    return parser


def race(posteriors: list[Posterior], arguments: argparse.Namespace, entered: Field = POSTERIORDB) -> None:
    posteriors = samplers.chosen(posteriors, arguments)
    ours = None if arguments.report or arguments.peers_only else build(entered.binary)
    with_peers = not (arguments.report or arguments.ours_only)
    if with_peers:
        samplers.compile_stan(posteriors)
    pin_cores()
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    for posterior in posteriors:
        results = Results.load(posterior)
        if with_peers:
            results.forget("peers", [peer.name for peer in entered.peers], now)
            run_peers(posterior, entered.peers, results, arguments.seeds)
        if ours:
            results.forget("ours", list(entered.ours), now)
            for name, flags in entered.ours.items():
                for seed in range(1, arguments.seeds + 1):
                    results.add(posterior, name, samplers.priorwise(ours, posterior, seed, LONGEST_LIMIT, flags))
    report(posteriors, entered)

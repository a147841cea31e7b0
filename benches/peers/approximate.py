"""MAP, Pathfinder and mean-field beside CmdStan's optimize, pathfinder and variational on posteriordb."""

import json
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import samplers
from samplers import Posterior
from shared import PEERS, build, conda_version, figure, geometric_mean, machine, pin_cores, print_table, progress, timed
from summaries import read_csv

# Our name for each method, its title, and CmdStan's name for it. Each side runs with its defaults.
METHODS = {
    "map": ("MAP", "optimize"),
    "pathfinder": ("Pathfinder", "pathfinder"),
    "meanfield": ("Mean-field", "variational"),
}
# Centred hierarchies, whose density grows without bound as a scale and its effects shrink together.
NO_FINITE_MODE = {"irt_2pl", "GLMM_Poisson_data"}
LIMIT = 60.0


@dataclass(frozen=True)
class Fit:
    """The times and error of one run, or their medians. A failed run has no times and an infinite error."""

    process_seconds: float = math.nan
    fit_seconds: float = math.nan
    error: float = math.inf
    failures: int = 1


def worst_error(out: Path, posterior: Posterior, first_row: int = 0) -> float:
    """The largest error in a mean, in reference sds."""
    columns = read_csv([out], posterior.variables)
    assert posterior.reference
    errors = [abs(columns[name][first_row:].mean() - m["mean"]) / m["sd"] for name, m in posterior.reference.items()]
    return math.inf if any(map(math.isnan, errors)) else float(max(errors))


def cmdstan(posterior: Posterior, method: str, seed: int, out: Path) -> Fit:
    finished = samplers.call_cmdstan(posterior, [METHODS[method][1]], seed, out, LIMIT)
    if finished.status != 0:
        return Fit()
    # ADVI's first row is no draw, but the image of the unconstrained mean.
    return Fit(finished.seconds, math.nan, worst_error(out, posterior, int(method == "meanfield")), 0)


def priorwise(binary: Path, posterior: Posterior, method: str, seed: int, out: Path) -> Fit:
    finished = timed(
        [binary, posterior.folder, posterior.name, "--method", method, "--seed", seed, "--out", out], LIMIT
    )
    if finished.status != 0:
        progress(finished.output)
        return Fit()
    return Fit(finished.seconds, finished.printed("seconds"), worst_error(out, posterior), 0)


def medians(fit: Callable[[int, Path], Fit], seeds: int) -> Fit:
    """Times are over the seeds that gave an answer, and the error is over all."""
    with tempfile.TemporaryDirectory() as folder:
        fits = [fit(seed, Path(folder) / f"{seed}.csv") for seed in range(1, seeds + 1)]
    answered = [fit for fit in fits if not fit.failures] or fits
    return Fit(
        median(fit.process_seconds for fit in answered),
        median(fit.fit_seconds for fit in answered),
        median(fit.error for fit in fits),
        sum(fit.failures for fit in fits),
    )


def error_cell(fit: Fit) -> str:
    return figure(fit.error) + (f" ({fit.failures} failed)" if fit.failures else "")


def report(method: str, fits: dict[str, tuple[Fit, Fit]]) -> None:
    rows, by_process, by_fit = [], [], []
    for name, (peer, ours) in fits.items():
        by_process.append(peer.process_seconds / ours.process_seconds)
        by_fit.append(peer.process_seconds / ours.fit_seconds)
        times = [1000 * peer.process_seconds, 1000 * ours.process_seconds, by_process[-1], 1000 * ours.fit_seconds]
        rows.append([name, *map(figure, [*times, by_fit[-1]]), error_cell(peer), error_cell(ours)])
    means = [figure(geometric_mean(filter(math.isfinite, ratios))) for ratios in (by_process, by_fit)]
    rows.append([f"Geometric mean of {sum(map(math.isfinite, by_fit))}", "", "", means[0], "", means[1], "", ""])

    print(f"### {METHODS[method][0]}\n")
    times_header = ["CmdStan, ms", "priorwise, ms", "Ratio", "priorwise's fit alone, ms", "Ratio"]
    print_table(["Posterior", *times_header, "CmdStan's error", "priorwise's error"], rows)
    if method == "map":
        print("Here the error is the mode's distance from the mean, so equal figures mean that both found one mode.")
        print(f"Left out for having no finite mode: {', '.join(sorted(NO_FINITE_MODE))}.\n")
    else:
        close = [sum(pair[side].error < 0.5 for pair in fits.values()) for side in (0, 1)]
        no_worse = sum(math.isfinite(ours.error) and ours.error <= peer.error for peer, ours in fits.values())
        print(
            f"Of {len(fits)} posteriors, the error is under 0.5 on {close[1]} for priorwise and {close[0]} for CmdStan."
        )
        print(f"priorwise's is no larger than CmdStan's on {no_worse}.\n")


def main() -> None:
    parser = samplers.options(__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds posteriordb/")
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--ours-only", action="store_true", help="compare with CmdStan's stored results, for tuning")
    arguments = parser.parse_args()
    posteriors = samplers.chosen(samplers.posteriordb(arguments.reference), arguments)
    binary = build("posteriordb_approximate")
    samplers.compile_stan(posteriors)
    pin_cores()
    stored = PEERS / "results" / "approximate"
    stored.mkdir(parents=True, exist_ok=True)

    if arguments.ours_only:
        print("**For tuning only: CmdStan's figures come from an earlier run, where there was one.**\n")
    print(
        f"Median of {arguments.seeds} seeds on {machine()}, each tool with its defaults; CmdStan "
        f"{conda_version('cmdstan')}. The first two times are whole processes, with reading the data and writing the "
        "result. The fit alone is building the model, fitting and drawing; its ratio is still to CmdStan's whole "
        "process, and so flatters priorwise. The error is the worst in any mean, in reference sds. A failed seed has "
        "an infinite error and no time.\n"
    )
    for method in arguments.methods:
        fits = {}
        for posterior in posteriors:
            if method == "map" and posterior.short_name in NO_FINITE_MODE:
                continue
            path = stored / f"{posterior.short_name}.{method}.json"
            if not (arguments.ours_only and path.exists()):
                path.write_text(json.dumps(vars(medians(partial(cmdstan, posterior, method), arguments.seeds))))
            peer = Fit(**json.loads(path.read_text()))
            ours = medians(partial(priorwise, binary, posterior, method), arguments.seeds)
            fits[posterior.short_name] = (peer, ours)
            sides = [f"{fit.process_seconds:.4f} s, error {error_cell(fit)}" for fit in (peer, ours)]
            progress(f"{posterior.short_name}, {method}: CmdStan {sides[0]}; priorwise {sides[1]}")
        report(method, fits)


if __name__ == "__main__":
    main()

"""The log densities and gradients of Stan programs at random points, beside stanli's."""

import json
import math
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from shared import print_table
from stan_programs import folder

TOLERANCE = 1e-7
AGREES, BY_VALUES = "agrees", "matches the values"
# Of the unconstrained coordinates. A later one is tried if too few points have a density.
RADII = [1.0, 0.3, 0.03]


def of_peer(model: Any, bare: Any, point: dict[str, Any]) -> list[float]:
    """The value, the slope along our line, the sum of the sizes of that slope's terms, and the slope of the values.

    The tools' coordinates differ, so the line's direction in stanli's comes from its five points.
    """

    def free(variables: dict[str, Any]) -> Any:
        return np.asarray(bare.unconstrain({name: variables[name] for name in folder.variables(bare)}))

    def slope(five: Sequence[Any]) -> Any:
        return (five[0] - 8 * five[1] + 8 * five[3] - five[4]) / (12 * point["step"])

    def target(at: Any) -> tuple[float, Any]:
        try:
            (value, gradient), (jacobian, of_jacobian) = (it.log_prob_grad(at) for it in (model, bare))
        except RuntimeError:
            return -math.inf, math.nan
        return value - jacobian, np.asarray(gradient) - of_jacobian

    line = list(map(free, point["line"]))
    values, gradients = zip(*map(target, line), strict=True)
    terms = gradients[2] * slope(line)
    return [values[2], terms.sum(), np.abs(terms).sum(), slope(values)]


def compare(binary: Path, program: Path) -> list[float]:
    """The largest relative errors of the value less a constant, and of the slope beside each of stanli's two."""
    data = program.with_suffix(".json")
    with tempfile.NamedTemporaryFile("w", suffix=".stan") as file:
        file.write(folder.bare(program))
        file.flush()
        peers = None
        for radius in RADII:
            command = [str(it) for it in (binary, "probe", program, data, file.name, radius)]
            ours = subprocess.run(command, capture_output=True, text=True, timeout=120)
            if ours.returncode != 0:
                raise ValueError(f"priorwise: {ours.stderr}")
            model, bare = peers = peers or [
                stanli.Model(stan_file=str(it), data=str(data)) for it in (program, file.name)
            ]
            points = list(map(json.loads, ours.stdout.splitlines()))
            rows = np.array([[it["value"], it["slope"], *of_peer(model, bare, it)] for it in points], dtype=float)
            if (np.isfinite(rows[:, 0]) != np.isfinite(rows[:, 2])).any():
                raise ValueError(f"only one tool has a density at some point: {rows[:, 0]}, {rows[:, 2]}")
            value, slope, other, by_gradient, size, by_values = rows[np.isfinite(rows[:, 2])].T
            if len(value) > 1:
                of_slopes = [(np.abs(slope - it) / (1 + size)).max() for it in (by_gradient, by_values)]
                return [np.ptp(value - other) / (1 + np.abs(other).max()), *of_slopes]
    raise ValueError("neither tool has a density at the points tried")


def main() -> None:
    arguments = folder.options(__doc__).parse_args()
    binary, programs, results = folder.binary(arguments), folder.programs(arguments), []

    def row(program: Path) -> list[str]:
        try:
            errors = compare(binary, program)
        except (ValueError, RuntimeError, subprocess.TimeoutExpired) as error:
            return [program.stem, "-", "-", "-", " ".join(str(error).split())[:400]]
        value, gradient, slope = (error < TOLERANCE for error in errors)
        # Some of Stan's derivatives, such as that of the normal's log CDF, are approximations.
        results.append(AGREES if value and gradient else BY_VALUES if value and slope else "DIFFERS")
        return [program.stem, *(f"{error:.0e}" for error in errors), results[-1]]

    print_table(["Program", "Value", "Gradient", "Slope of the values", "Result"], map(row, programs))
    counts = [results.count(it) for it in (AGREES, BY_VALUES)]
    print(
        f"{counts[0]} of {len(programs)} agree to {TOLERANCE}, and {counts[1]} more with the slope of stanli's values"
    )
    raise SystemExit(int(sum(counts) != len(programs)))


if __name__ == "__main__":
    main()

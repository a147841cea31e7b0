"""Prints the statsmodels estimates that tests/approximate/regressions.rs compares with.

Usage: python reference_values.py POSTERIORDB_DATA_FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from numpy.typing import NDArray

Column = NDArray[np.float64]


def report(name: str, response: str, columns: list[Column], y: Column) -> None:
    """Fits an intercept and `columns`, and prints the result as Rust."""
    design = np.column_stack([np.ones(len(y)), *columns])
    if response == "Linear":
        fit = sm.OLS(y, design).fit()
    else:
        family = sm.Logit if response == "Logistic" else sm.Poisson
        fit = family(y, design).fit(method="newton", tol=1e-13, disp=False)
    values, errors = (", ".join(f"{number:.10e}" for number in row) for row in (fit.params, fit.bse))
    print(f"const {name}: Expected = Expected {{")
    print(f"    values: &[{values}],\n    errors: &[{errors}],\n    log_likelihood: {fit.llf:.10e},\n}};")


def read(path: Path) -> dict[str, Column]:
    """The fields of one posteriordb data set."""
    return {key: np.asarray(value, dtype=float) for key, value in json.loads(path.read_text()).items()}


def main(folder: Path) -> None:
    """Reports three synthetic regressions and three on public data."""
    row = np.arange(60, dtype=float)
    columns = [np.sin(row), 100.0 + row]
    level = 0.8 * columns[0] + 0.03 * row + 1.5 * np.cos(7.0 * row)
    report("LINEAR", "Linear", columns, level)
    report("LOGISTIC", "Logistic", columns, (level > 1.0).astype(float))
    report("POISSON", "Poisson", columns, np.floor(np.exp(level)))

    kidiq = read(folder / "kidiq.json")
    school, iq = kidiq["mom_hs"], kidiq["mom_iq"]
    report("KIDIQ", "Linear", [school, iq, school * iq], kidiq["kid_score"])
    wells = read(folder / "wells_data.json")
    report("WELLS", "Logistic", [wells["dist"], wells["arsenic"], wells["educ"]], wells["switched"])
    counts = read(folder / "GLMM_Poisson_data.json")
    report("COUNTS", "Poisson", [counts["year"] ** power for power in (1, 2, 3)], counts["C"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

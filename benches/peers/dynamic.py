"""Differential equations, time series, Gaussian processes, a map and latent classes beside CmdStan, nutpie and JAGS."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import race
from jags.runs import Job, jags
from samplers import Posterior, Run
from shared import HERE, PEERS, write_if_changed
from summaries import Columns, Summary

VARIABLES = {
    "hudson_lynx_hare": ["theta", "z_init", "sigma"],
    "one_comp_mm_elim_abs": ["k_a", "K_m", "V_m", "sigma"],
    "theophylline": ["mu", "omega", "logs", "sigma"],
    "nile": ["sd_level", "sigma"],
    "air_passengers": ["sd_level", "sd_slope", "sd_season", "sigma"],
    "volatility": ["mu", "phi", "sigma", "h"],
    "motorcycle": ["length_f", "sd_f", "sigma"],
    "motorcycle_with_varying_noise": ["length_f", "sd_f", "z_f", "length_g", "sd_g", "z_g"],
    "traffic_accidents": ["beta0", "sigma", "rho", "risk"],
    "bball_drive_event_0": ["theta1", "theta2", "phi", "lambda"],
    "capture_recapture": ["omega", "mean_p", "sigma", "population"],
}
# Stan has positions where our model of theophylline has these.
LABELS = ["ka", "CL", "V"]
# A sweep of JAGS is short, so it gets enough of them to outweigh its compilation and burn-in.
JAGS_DRAWS = 10_000


@dataclass(frozen=True)
class Dynamic(Posterior):
    """Its `folder` holds the data as published. The peers read a copy in the form of their programs."""

    @property
    def data(self) -> Path:
        return PEERS / "dynamic" / f"{self.name}.json"

    def summary(self, columns: Columns, chains: int) -> Summary:
        if any(name.startswith("ln ") for name in self.reference or []):
            columns = {f"ln {name}": np.log(column) for name, column in columns.items()}
        for position, label in enumerate(LABELS, start=1):
            columns = {name.replace(f"{label}]", f"{position}]"): column for name, column in columns.items()}
        return super().summary(columns, chains)


def stan_data(folder: Path) -> dict[str, dict[str, Any]]:
    def stored(name: str) -> Any:
        return json.loads((folder / f"{name}.json").read_text())

    def series(values: Any) -> dict[str, Any]:
        return {"N": len(values), "y": list(values)}

    names = ["Theoph", "Nile", "AirPassengers", "SP500", "mcycle"]
    theoph, nile, air, returns, crash = (pd.read_csv(folder / f"{name}.csv") for name in names)
    dose, time, conc = (theoph[column].to_numpy().reshape(12, -1) for column in ("Dose", "Time", "conc"))
    crash = (crash - crash.mean()) / crash.std()
    motorcycle = series(crash["accel"]) | {"x": list(crash["times"])}
    return {
        **{name: stored(name) for name in ("hudson_lynx_hare", "one_comp_mm_elim_abs", "bball_drive_event_0")},
        "theophylline": {"S": 12, "T": 11, "dose": list(dose[:, 0]), "time": time.tolist(), "conc": conc.tolist()},
        "nile": series(nile["value"]),
        "air_passengers": series(np.log(air["value"])),
        "volatility": series(returns["return"][:1000]),
        "motorcycle": motorcycle,
        "motorcycle_with_varying_noise": motorcycle,
        "traffic_accidents": stored("traffic_accident_nyc"),
        "capture_recapture": stored("Mh_data"),
    }


def with_jags(posterior: Posterior, seed: int, _limit: float) -> Run:
    data = json.loads(posterior.data.read_text())
    if posterior.name == "capture_recapture":
        start = {"z": [1] * data["M"]}
    else:
        data, start = data | {"rises": 1}, {"phi": [1, 3], "lambda": [1, 3]}
    return jags(Job(HERE / "jags" / f"{posterior.name}.bug", data, posterior.variables, JAGS_DRAWS, start=start), seed)


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds dynamic/")
    arguments = parser.parse_args()
    folder = arguments.reference.resolve() / "dynamic"
    references, data = json.loads((folder / "reference.json").read_text()), stan_data(folder)
    posteriors: list[Posterior] = [Dynamic(name, folder, own, references.get(name)) for name, own in VARIABLES.items()]
    for posterior in posteriors:
        write_if_changed(posterior.data, json.dumps(data[posterior.name]))
    jags_peer = race.Peer("JAGS", with_jags, lambda posterior: (HERE / "jags" / f"{posterior.name}.bug").exists())
    race.race(posteriors, arguments, race.Field("dynamic", {race.OURS: []}, [*race.STAN_PEERS, jags_peer]))


if __name__ == "__main__":
    main()

"""The regressions, and what is compiled once to fit them: brms's programs, and our example against the release."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from samplers import DRAWS, Posterior, Run, nutpie_chains, nutpie_columns
from shared import BIN, HERE, PEERS, build, progress, write_if_changed
from summaries import Columns, Summary, summarise_wide

ROOT = HERE.parent.parent
RELEASE = "ec99fa2"
SCRIPT = HERE / "multilevel" / "regression.R"
# From the quickest to the slowest.
NAMES = [
    *("sleepstudy", "Penicillin", "Dyestuff2", "cbpp", "epil", "grouseticks", "Contraception", "guImmun"),
    *("VerbAgg", "election88", "Chem97", "InstEval", "movielens"),
]
VOLATILITY = "SP500"
# A chain that was stopped with fewer draws than this after warm-up says too little about its ESS.
FEWEST_DRAWS = 100


@dataclass(frozen=True)
class Regression(Posterior):
    """One model of `folder/multilevel`, which the peers fit by brms's program. `variables` are that program's."""

    formula: str = ""
    family: str = ""
    # The reference's name for each of the program's coefficients, scales and correlations.
    labels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        path = folder / "multilevel" / f"{name}.json"
        if not path.exists():
            raise SystemExit(f"found no {path}: README.md describes the reference folder")
        stored = json.loads(path.read_text())
        return cls(name, folder, (), stored["variables"], formula=stored["formula"], family=stored["family"])

    @property
    def table(self) -> Path:
        return self.folder / "multilevel" / f"{self.name}.csv"

    @property
    def data(self) -> Path:
        return self.compiled("data.json")

    def compiled(self, suffix: str) -> Path:
        return PEERS / "stan" / f"brms_{self.name}.{suffix}"

    def in_r(self, task: str, *arguments: object) -> list[object]:
        return [BIN / "Rscript", "--vanilla", SCRIPT, task, self.table, self.formula, self.family, *arguments]

    def with_program(self) -> Self:
        """Has brms write the program and its data, unless it has done so from the same inputs."""
        out, stamp = self.compiled("brms.json"), self.compiled("sha256")
        inputs = SCRIPT.read_bytes() + self.table.read_bytes() + (self.formula + self.family).encode()
        digest = hashlib.sha256(inputs).hexdigest()
        if not (out.exists() and stamp.exists() and stamp.read_text() == digest):
            progress(f"{self.name}: generating brms's program")
            out.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(list(map(str, self.in_r("brms", out))), stdout=sys.stderr, check=True)
            stamp.write_text(digest)
        program = json.loads(out.read_text())
        write_if_changed(self.compiled("stan"), program["code"])
        write_if_changed(self.data, program["data"])
        return replace(
            self, variables=variables_of(program["labels"]) | {*program["effects"]}, labels=program["labels"]
        )

    def for_nutpie(self) -> Any:
        return self.for_stanli()

    def summary_of_peer(self, columns: Columns) -> Summary:
        labelled = {self.labels.get(name, name): column for name, column in columns.items()}
        return summarise_wide(labelled, self.peer_chains, set(self.labels.values()))

    def stopped_nutpie(self, sampler: Any, seconds: float) -> Run:
        """Projects a run that got past warm-up to its end: its time by its gradients, and its ESS by its draws.

        Group effects are left out, since the least of thousands of estimates from short chains is far too low.
        """
        draws, statistics = nutpie_chains(sampler.abort())
        steps = [chain["n_steps"].to_numpy() for chain in statistics]
        warm_ups = [int(chain["tuning"].to_numpy(zero_copy_only=False).sum()) for chain in statistics]
        usable = [k for k, warm_up in enumerate(warm_ups) if len(steps[k]) - warm_up >= FEWEST_DRAWS]
        if not usable:
            return Run(seconds, stopped=True)
        length = min(len(steps[k]) - warm_ups[k] for k in usable) // 2 * 2
        kept = [draws[k].slice(warm_ups[k], length) for k in usable]
        columns = nutpie_columns(self.for_nutpie(), kept, variables_of(self.labels))
        summary = replace(self, peer_chains=len(kept)).summary_of_peer(columns)

        whole = fmean(steps[k][: warm_ups[k]].sum() + DRAWS * steps[k][warm_ups[k] :].mean() for k in usable)
        share_done = float(sum(chain.sum() for chain in steps)) / (self.peer_chains * whole)
        bulk_ess = summary.bulk_ess * self.peer_chains * DRAWS / (len(kept) * length)
        return Run(seconds / share_done, replace(summary, bulk_ess=bulk_ess), stopped=True)


def variables_of(scalars: Iterable[str]) -> set[str]:
    return {scalar.partition("[")[0] for scalar in scalars}


def build_release() -> Path:
    """Builds today's example against the release's library, which comes from this repository's history."""
    package = PEERS / RELEASE
    if not package.exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        unfinished = tempfile.mkdtemp(dir=PEERS)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(unfinished, filter="data")
        Path(unfinished).rename(package)
    for source in (ROOT / "examples" / "multilevel").glob("*.rs"):
        write_if_changed(package / "src" / "bin" / "multilevel" / source.name, source.read_text())
    return build("multilevel", package=package, target=package / "target")

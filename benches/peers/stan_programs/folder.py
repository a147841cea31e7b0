"""A folder of Stan programs: `NAME.stan`, its data `NAME.json`, and perhaps `NAME.reference.json`."""

import argparse
import re
from pathlib import Path
from typing import Any

from shared import build


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the programs whose names match")
    parser.add_argument("--binary", type=Path, help="examples/stan_programs.rs, if it is already built")
    return parser


def programs(arguments: argparse.Namespace) -> list[Path]:
    found = [path for path in sorted(arguments.folder.glob("*.stan")) if re.search(arguments.only, path.stem)]
    if not found:
        raise SystemExit(f"found no such programs in {arguments.folder}")
    return found


def binary(arguments: argparse.Namespace) -> Path:
    return Path(arguments.binary or build("stan_programs", "stan"))


def bare(program: Path) -> str:
    """The parameters, with the uniform statements that bound them. Its density is the Jacobian of their constraints."""
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", program.read_text(errors="replace"), flags=re.DOTALL)
    declarations = re.split(r"\b(?:transformed\s+parameters|model|generated\s+quantities)\s*\{", text)[0]
    uniform = re.findall(r"\b\w+(?:\[\d+\])?\s*~\s*uniform\([-+.,\d\s]+\);", text)
    return f"{declarations} model {{ {' '.join(uniform)} }}"


def variables(model: Any) -> list[str]:
    """Those of a model of stanli's."""
    return list(dict.fromkeys(name.partition("[")[0] for name in model.constrained_names))

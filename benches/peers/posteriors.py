"""NUTS beside CmdStan and nutpie on twelve posteriors from posteriordb."""

from pathlib import Path

import race
import samplers

if __name__ == "__main__":
    parser = race.options(__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds posteriordb/")
    arguments = parser.parse_args()
    race.race(samplers.posteriordb(arguments.reference), arguments)

"""NUTS beside CmdStan and nutpie on the eight simulated posteriors of MODELS.md."""

import race
import simulate
from samplers import Posterior
from shared import PEERS

if __name__ == "__main__":
    arguments = race.options(__doc__).parse_args()
    folder = PEERS / "further"
    simulate.write(folder)
    race.race([Posterior(name, folder, variables) for name, (_, variables) in simulate.POSTERIORS.items()], arguments)

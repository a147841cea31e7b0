"""Metropolis-Hastings beside the crate mini-mcmc. Both sides run in src/metropolis.rs."""

import argparse
import subprocess

from shared import build, machine, pin_cores

if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    binary = build("metropolis", features="mini-mcmc")
    pin_cores()
    print(f"On {machine()}.\n", flush=True)
    subprocess.run([binary], check=True)

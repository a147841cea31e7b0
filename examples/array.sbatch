#!/bin/bash
# One chain for each task, all in one folder. A task that is killed or requeued goes on from its checkpoint.
#
#     cargo build --release --example resume
#     sbatch examples/array.sbatch
#     priorwise summary draws
#
#SBATCH --job-name=priorwise
#SBATCH --array=0-3
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --requeue

# The example passes SLURM_ARRAY_TASK_ID to `Sampling::only_chain`.
exec target/release/examples/resume draws --draws 100000 --seed 1

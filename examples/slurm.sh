#!/bin/bash
# Submit from the checkout: sbatch examples/slurm.sh WORLD STAGE [more flags for train]
#SBATCH --job-name=mario-ppo
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm's SIGTERM saves the run. A bare --resume starts it the first time and continues it after a requeue.
exec scripts/run train --world "$1" --stage "$2" --run-dir "runs/slurm_$1-$2" --resume "${@:3}"

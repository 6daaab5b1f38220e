#!/usr/bin/env bash
# Trains on several nodes of four GPUs each, and requeues itself until the run is done.
#
#   sbatch --nodes=8 slurm/train-nodes.sbatch --data DIR --model NAME --out RUN ...
#
#SBATCH --job-name=convoy
#SBATCH --partition=A100
#SBATCH --output=convoy-%j.log
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --gpu-bind=none
#SBATCH --cpus-per-task=10
#SBATCH --time=4:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so the original's folder has to be asked for.
submitted=$(scontrol show job "$SLURM_JOB_ID" | sed -n '0,/^ *Command=/s///p')  # with its arguments
PATH=$PATH:$(dirname "${submitted%%.sbatch*}")
exec convoy-until-done -- "$@"

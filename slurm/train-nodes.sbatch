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
#SBATCH --mem=192G
#SBATCH --time=4:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so the original's folder has to be asked for, or else guessed.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
for pause in 0 1 2 4 8 16 32 64; do
    ! hash convoy-until-done 2>/dev/null || break
    sleep $pause
    submitted=$(timeout -k 1 10 scontrol show job "$job" | sed -n '0,/^ *Command=/s///p') || submitted=
    [[ -z $submitted ]] || { PATH=$PATH:$(dirname "${submitted%%.sbatch*}"); break; }
    ((pause < 2)) || PATH=$PATH:${SLURM_SUBMIT_DIR:-$PWD}/slurm:$(dirname "$0")
done
exec convoy-until-done -- "$@"

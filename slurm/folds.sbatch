#!/usr/bin/env bash
# Trains each fold of shards that were packed with --folds: array task I takes fold I, and trains in
# ROOT/I. For other than five folds, give sbatch --array=0-LAST.
#
#   sbatch slurm/folds.sbatch ROOT --data DIR [OPTION...]
#
#SBATCH --array=0-4
#SBATCH --job-name=convoy
#SBATCH --partition=A100
#SBATCH --output=convoy-%A_%a.log
#SBATCH --ntasks=1
#SBATCH --gpus-per-task=1
#SBATCH --gpu-bind=none
#SBATCH --cpus-per-task=10
#SBATCH --mem=48G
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

[[ $# -ge 2 && $1 != -* ]] || { echo "folds.sbatch: give a ROOT folder, and then the options of convoy train" >&2; exit 2; }
[[ " $* " != *" --out"* && " $* " != *" --fold"[\ =]* ]] || { echo "folds.sbatch: it sets --out and --fold itself; leave them out" >&2; exit 2; }
root=$1 fold=$SLURM_ARRAY_TASK_ID
shift
exec convoy-until-done -- "$@" --fold "$fold" --out "$root/$fold"

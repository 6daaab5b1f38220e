#!/usr/bin/env bash
# Trains one run for each line of options in FILE: array task N takes the Nth line, and trains in
# ROOT/N. Blank lines and lines that start with # do not count. A line beats the common options.
#
#   sbatch --array=1-LINES slurm/sweep.sbatch FILE ROOT [COMMON OPTION...]
#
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

die() { echo "sweep.sbatch: $*" >&2; exit 2; }

[[ $# -ge 2 && -r $1 ]] || die "give a readable FILE of options and a ROOT folder"
file=$1 root=$2 task=${SLURM_ARRAY_TASK_ID:-0}
shift 2
mapfile -t lines < <(sed -e '1s/^\xef\xbb\xbf//' -e 's/\r$//' -e '/^[[:space:]]*\(#\|$\)/d' "$file")
((task >= 1 && task <= ${#lines[@]})) || die "submit $file with --array=1-${#lines[@]}"

# xargs honours quotes, and expands nothing.
words=$(xargs printf '%s\n' <<<"${lines[task - 1]}") || die "mend the quotes in: ${lines[task - 1]}"
mapfile -t options <<<"$words"
exec convoy-until-done -- "$@" "${options[@]}" --out "$root/$task"

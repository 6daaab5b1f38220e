#!/usr/bin/env bash
# Packs a source on a job array: task I of N packs part I/N, and the last to finish merges them. For
# other than 16 parts, give sbatch --array=0-LAST. After a failure, submit the same line again: each
# part goes on where it stopped. Near its time limit a task requeues itself.
#
#   sbatch slurm/pack.sbatch SOURCE DIR [OPTION...]
#
# CONVOY_PROGRAM names the program (convoy on the PATH, or else build/convoy).
#
#SBATCH --array=0-15
#SBATCH --job-name=convoy-pack
#SBATCH --output=convoy-%A_%a.log
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=10
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
most_restarts=20

die() { echo "pack.sbatch: $*" >&2; exit 2; }

[[ $# -ge 2 && $1 != -* && $2 != -* ]] || die "give a SOURCE and a DIR, and then the options of convoy pack"
[[ " $* " != *" --part"[\ =]* && " $* " != *" --merge "* ]] || die "it sets --part and --merge itself; leave them out"
parts=${SLURM_ARRAY_TASK_COUNT:-0}
[[ ${SLURM_ARRAY_TASK_MAX:-} == $((parts - 1)) ]] || die "the tasks must count from 0 without a gap, as with --array=0-15"
program=${CONVOY_PROGRAM:-$(PATH=$PATH:$SLURM_SUBMIT_DIR/build command -v convoy)} ||
    die "cannot find convoy; put its folder on the PATH, or name it in CONVOY_PROGRAM"

requeue() {
    kill -KILL $! || true  # a part may be killed at any moment
    wait $! 2>/dev/null || true
    ((${SLURM_RESTART_COUNT:-0} < most_restarts)) || die "not done after $most_restarts restarts; give more parts or more --time"
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    exit 75
}
trap requeue USR1

# In the background, since bash runs a trap only between commands.
pack() {
    "$program" pack "$@" &
    wait $!
}

pack "$@" --part "$SLURM_ARRAY_TASK_ID/$parts"
finished=$(grep -ls '"done":true' "$2"/convoy-parts/*-of-"$parts"/part.json | wc -l) || true
((finished < parts)) || pack "$@" --merge

#!/usr/bin/env bash
# Trains in an enroot image through pyxis, with the data read-only, and requeues itself until the
# run is done. Every path that the options name is the same inside the container as outside.
#
#   sbatch [--nodes=N] slurm/train-container.sbatch IMAGE DATA RUN --model NAME ...
#
#SBATCH --job-name=convoy
#SBATCH --partition=A100
#SBATCH --output=convoy-%j.log
#SBATCH --nodes=1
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
    ! hash convoy-until-done convoy-mounts 2>/dev/null || break
    sleep $pause
    submitted=$(timeout -k 1 10 scontrol show job "$job" | sed -n '0,/^ *Command=/s///p') || submitted=
    [[ -z $submitted ]] || { PATH=$PATH:$(dirname "${submitted%%.sbatch*}"); break; }
    ((pause < 2)) || PATH=$PATH:${SLURM_SUBMIT_DIR:-$PWD}/slurm:$(dirname "$0")
done

die() { echo "train-container.sbatch: $*" >&2; exit 2; }

[[ $# -ge 3 && -d $2 ]] || die "give an IMAGE, a DATA folder and a RUN folder"
image=$1 data=$(realpath "$2") out=$(realpath -m "$3")
shift 3
if [[ -e $image ]]; then
    image=$(realpath "$image")  # pyxis takes a bare name for a registry's
elif [[ $image == [./]* || $image == *.sqsh ]]; then
    die "the image $image does not exist; make it with enroot/build"
fi
set -- --data "$data" --out "$out" "$@"

# The container may have another home, or none. Where ours takes no files, the run keeps the cache.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-${HOME:-$out}/.cache}
if ! mkdir -p "$XDG_CACHE_HOME/convoy/data" 2>/dev/null || [[ ! -w $XDG_CACHE_HOME/convoy ]]; then
    XDG_CACHE_HOME=$out/.cache
fi
mounts=$(convoy-mounts "$@")

# The host's PMIx need not match the image's, so the ranks meet over TCP, unless
# CONVOY_SRUN_OPTIONS has another --mpi.
CONVOY_PROGRAM=convoy exec convoy-until-done --mpi=none --export=ALL --container-image="$image" \
    --container-mounts="$mounts" --container-workdir="$PWD" -- "$@"

#!/usr/bin/env bash
# Trains in an enroot image through pyxis, with the data read-only, and requeues itself until the
# run is done. DATA and RUN have the same paths inside the container as outside.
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
#SBATCH --time=4:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so the original's folder has to be asked for.
submitted=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p;T;q')  # with its arguments
PATH=$PATH:$(dirname "${submitted%%.sbatch*}")

die() { echo "train-container.sbatch: $*" >&2; exit 2; }

[[ $# -ge 3 && -d $2 ]] || die "give an IMAGE, a DATA folder and a RUN folder"
image=$1 data=$(realpath "$2") out=$(realpath -m "$3")
shift 3
[[ ! -e $image ]] || image=$(realpath "$image")  # pyxis takes a bare name for a registry's
[[ $data$out$PWD != *[,:]* ]] || die "pyxis cannot mount a path with a comma or colon; use another"
mkdir -p "$out"

# The working folder is there for files that options name. The host's PMIx need not match the
# image's, so the ranks meet over TCP.
CONVOY_PROGRAM=convoy exec convoy-until-done --mpi=none --container-image="$image" \
    --container-mounts="$PWD:$PWD:ro,$data:$data:ro,$out:$out" --container-workdir="$PWD" \
    -- --data "$data" --out "$out" "$@"

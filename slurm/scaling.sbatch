#!/usr/bin/env bash
# Trains two epochs on 1, 2, 4, ... and all of its nodes, in ROOT/NODES, and prints the time of an
# epoch at each one's median step, as ROOT/report.html shows it. With --batch-size the global batch
# grows with the nodes; with --global-batch it does not.
#
#   sbatch --nodes=8 slurm/scaling.sbatch ROOT --data DIR --model NAME [OPTION...]
#
#SBATCH --job-name=convoy-scaling
#SBATCH --partition=A100
#SBATCH --output=convoy-%j.log
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --gpu-bind=none
#SBATCH --cpus-per-task=10
#SBATCH --mem=192G
#SBATCH --time=4:00:00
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
program=$(convoy-until-done --program)

[[ $# -ge 1 && $1 != -* ]] || { echo "scaling.sbatch: give a ROOT folder first" >&2; exit 2; }
root=$1
shift
mapfile -t further < <(xargs -r printf '%s\n' <<<"${CONVOY_SRUN_OPTIONS:-}")
counts=()
for ((nodes = 1; nodes < SLURM_JOB_NUM_NODES; nodes *= 2)); do counts+=("$nodes"); done
counts+=("$SLURM_JOB_NUM_NODES")

for nodes in "${counts[@]}"; do
    srun -K --nodes="$nodes" --ntasks=$((nodes * SLURM_NTASKS_PER_NODE)) \
        --cpus-per-task="$SLURM_CPUS_PER_TASK" ${further[@]+"${further[@]}"} \
        "$program" train --epochs 2 "$@" --out "$root/$nodes"
done

table=$("$program" report --scaling --html "$root/report.html" "${counts[@]/#/$root/}")
echo "nodes  s an epoch  efficiency"
awk -F, 'NR > 1 { printf "%5d %11.2f %11s\n", $1, $5, $6 }' <<<"$table"

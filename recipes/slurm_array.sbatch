#!/usr/bin/env bash
# A template that has not been run on a cluster: one seed of a recipe in each array task, and then the report.
#   job=$(sbatch --parsable --array=1-5 recipes/slurm_array.sbatch recipes/crobi/mrpc_systems.sh)
#   sbatch --dependency="afterok:$job" recipes/slurm_array.sbatch recipes/crobi/mrpc_systems.sh
# The second job finds every run finished. Seeds of the weighted/ recipes share their pre-training: use --array=1-5%1.
# --requeue covers preemption and node failure, not the time limit: after that, submit again, and the runs resume.
#SBATCH --job-name=pairlab
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail

if [ -n "${SLURM_ARRAY_TASK_ID:-}" ]; then export SEEDS=$SLURM_ARRAY_TASK_ID NO_REPORT=1; fi
exec "$@"

# shellcheck shell=bash disable=SC2034
# Where the stages run: local (this machine) or slurm. See docs/gpu.md.
backend=local

# With slurm: long options of sbatch, such as --partition=gpu --account=lab --constraint=a100.
# Nodes, GPUs and the number of jobs come from run.sh's --num-nodes, --ngpu and --nj.
# A job that reaches its --time is requeued, and goes on from where it was.
cpu_sbatch="--time=4:00:00 --cpus-per-task=4 --mem=8G"              # stages 1 and 2
train_sbatch="--time=24:00:00 --cpus-per-task=5 --mem-per-cpu=6G"   # stage 3: one task a GPU
decode_sbatch="--time=4:00:00 --cpus-per-task=4 --mem=16G"          # stage 4: one job a GPU

# Words to put before a stage's command, such as (nice -n 19).
cpu_cmd=()   # stages 1 and 2
train_cmd=() # stages 3 and 4

#!/bin/bash
#SBATCH --ntasks=8 --gpus-per-task=1 --cpus-per-task=4 --time=12:00:00
#
# A pattern to adapt: a Dask cluster with one GPU per worker, which speaks only TLS, with a key of
# its own. It has not been run under SLURM. Submit it again to carry on after the time limit.
#
# On CPU nodes, Dask's defaults slow a network down: one thread, and memory given back after every
# layer. There, export OMP_NUM_THREADS, MALLOC_TRIM_THRESHOLD_=67108864 and
# MALLOC_MMAP_THRESHOLD_=33554432 before `dask worker`.
key=$(mktemp -p "$HOME")  # Only you can read it, on every node.
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dask -keyout - -out - > "$key"
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__{CA_FILE,{SCHEDULER,WORKER,CLIENT}__{CERT,KEY}}="$key"
export DASK_DISTRIBUTED__{SCHEDULER,WORKER}__HTTP__ROUTES='[]'
address=tls://$(hostname):8786
dask scheduler --protocol tls --port 8786 --no-dashboard &
srun dask worker "$address" --nthreads 1 --memory-limit 0 --no-dashboard &
rsframe certify --model nets.py:resnet --weights w.pt --data val --resize 256 --crop 224 \
    --noise gaussian:sigma=0.5 --device cuda --scheduler "$address" --out run.jsonl

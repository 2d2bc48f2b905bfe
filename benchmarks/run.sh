#!/usr/bin/env bash
# Builds warpstep and the baselines, and times them. Usage: benchmarks/run.sh [CORPUS_BENCH_FOLDER]
set -euo pipefail
corpus=${1:+$(cd "$1" && pwd)}
cd "$(dirname "$0")/.."
if [[ -z ${WARPSTEP:-} ]]; then
    cargo build --release
    WARPSTEP=${CARGO_TARGET_DIR:-target}/release/warpstep
fi
BASELINES=$(mktemp -d)
trap 'rm -r "$BASELINES"' EXIT
export BASELINES CORPUS=$corpus

scalar_c() { gcc -O2 -mfma -fno-tree-vectorize "$1" -o "$BASELINES/$2" -lm; }
bench() { "$WARPSTEP" bench --threads "${THREADS:-1,2}" --runs "${RUNS:-5}" "$@"; }

scalar_c benchmarks/native.c native
bench benchmarks --baseline 'native="$BASELINES/native" {}'

if [[ -n $corpus ]]; then
    scalar_c "$corpus/native.c" corpus-native
    gcc -O2 "$corpus/opencl.c" -o "$BASELINES/opencl" -lOpenCL -lm
    echo
    # The OpenCL host reads its kernels from the current folder.
    bench "$corpus" --baseline 'native="$BASELINES/corpus-native" {}' \
        --baseline 'pocl=cd "$CORPUS" && POCL_MAX_PTHREAD_COUNT=1 "$BASELINES/opencl" {}'
fi

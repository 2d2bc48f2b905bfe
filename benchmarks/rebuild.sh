#!/usr/bin/env bash
# Compiles each kernel to PTX again. Needs nvcc and Python with Triton, but no GPU.
set -euo pipefail
cd "$(dirname "$0")"
for job in scan bitonic walk orbit; do
    "${NVCC:-nvcc}" -arch=sm_75 -ptx $job.cu -o $job.ptx
done
"${NVCC:-nvcc}" -arch=sm_75 -G -ptx median.cu -o median.ptx
TRITON_DISABLE_LINE_INFO=1 "${PYTHON:-python3}" softmax.py > softmax.ptx
# Debugging information says where the sources lie on this machine. Drop the DWARF sections, which
# come last, with the target option that promises them, and keep only the names of files.
for ptx in median.ptx softmax.ptx; do
    sed -E -e '/^[[:space:]]*\.section[[:space:]]+\.debug_/,$d' -e '/^\.target/s/, debug//' \
        -e 's|^([[:space:]]*\.file[[:space:]]+[0-9]+ ")[^"]*/|\1|' $ptx > $ptx.new
    mv $ptx.new $ptx
done

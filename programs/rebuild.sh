#!/usr/bin/env bash
# Compiles each kernel to PTX again. Needs nvcc, on the PATH or in $NVCC, but no GPU.
set -euo pipefail
cd "$(dirname "$0")"
for source in */*.cu; do
    ptx=${source%.cu}.ptx
    case $source in
        cluster/* | tiles/*) arch=sm_90 ;;
        matmul/* | sparse/*) arch=sm_80 ;;
        warpgroup/*) arch=sm_90a ;;
        *) arch=sm_75 ;;
    esac
    [[ $source == linked/* ]] && apart=true || apart=false
    "${NVCC:-nvcc}" -arch=$arch -rdc=$apart -lineinfo -ptx "$source" -o "$ptx"
    # nvcc records where each source and header lies on this machine. Keep only the names.
    sed -E 's|^([[:space:]]*\.file[[:space:]]+[0-9]+ ")[^"]*/|\1|' "$ptx" > "$ptx.new"
    mv "$ptx.new" "$ptx"
done
# These need glslang, spirv-tools and clang.
glslang -V --quiet reduce/reduce.comp -o reduce/reduce.spv
spirv-opt -O reduce/reduce.spv -o - | spirv-dis -o reduce/reduce.spvasm
rm reduce/reduce.spv
clang -target spir64 -O2 -fno-discard-value-names -fno-ident -S -emit-llvm reduce/reduce.cl -o reduce/reduce.ll

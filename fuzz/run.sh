#!/usr/bin/env bash
# Seeds fuzz targets from the project's own programs, and runs them one after the other.
# Usage: fuzz/run.sh [SECONDS_EACH [TARGET...]]
# It needs cargo-fuzz. For more seeds, it uses spirv-as, glslangValidator and clang where it finds them.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
shift || true
targets=${*:-$(cargo fuzz list)}

# own PATTERN COMMAND...: runs the command with each such file, and a flat name for it.
own() {
    git ls-files "$1" | while read -r file; do "${@:2}" "$file" "${file//\//-}" > /dev/null 2>&1 || true; done
}
copy() { cp "$1" "$corpus/$2"; }
assemble() { spirv-as "$1" -o "$corpus/$2.spv"; }
list() { glslangValidator -V -H --target-env vulkan1.2 "$1" -o /dev/null > "$corpus/$2.txt"; }
opencl() { clang -S -emit-llvm -O2 -g -target spir64 "$1" -o "$corpus/$2.ll"; }

seed() {
    case $1 in
    ptx) own '*.ptx' copy ;;
    amdil) own '*.il' copy && own tests/fixtures/macros.txt copy ;;
    spirv_binary) own '*.spv' copy && own '*.spvasm' assemble ;;
    spirv_text) own '*.spvasm' copy ;;
    spirv_listing) own 'tests/fixtures/shader/*.txt' copy && own '*.comp' list ;;
    llvm) own '*.ll' copy && own '*.cl' opencl ;;
    fatbin) own '*.fatbin' copy && own '*.cubin' copy ;;
    debugger) split -l 8 fuzz/seeds/debugger.txt "$corpus/script-" ;;
    run) for language in ptx amdil spirv_text llvm; do seed $language; done ;;
    esac
}

for target in $targets; do
    corpus=fuzz/corpus/$target
    mkdir -p "$corpus"
    seed "$target"
    cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- \
        -max_total_time="$seconds" -max_len=12000 -timeout=10 -rss_limit_mb=1024
done

#!/usr/bin/env bash
# Every linter, over the sources and the tests. It needs what ./test --all installs and builds.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

echo "clang-format, shellcheck, ruff, mypy" >&2
find src include tests examples fuzz \( -name '*.h' -o -name '*.hpp' -o -name '*.c' -o -name '*.cpp' -o -name '*.cc' -o -name '*.cu' -o -name '*.hip' \) -print0 |
  xargs -0 clang-format-19 --dry-run --Werror
shellcheck -x run test bench/run corpus/run fuzz/run .ci/run scripts/release scripts/*.sh
build/venv/bin/ruff check -q
build/venv/bin/ruff format -q --check
build/venv/bin/mypy

# By default the analyser spends half of the run deep inside the standard library's containers.
budget=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=10000})

# Lints the files named on stdin; the arguments follow each file's name.
tidy() {
  xargs -I{} -P "$(getconf _NPROCESSORS_ONLN)" clang-tidy-19 --quiet "${budget[@]}" {} "$@" \
    2> >(grep -v ' generated\.$' >&2)
}

echo "clang-tidy" >&2
for_gcc=("${budget[@]}" --extra-arg=-Wno-unknown-warning-option)
build/venv/bin/python scripts/tidy.py build/test / "${for_gcc[@]}"
echo src/io/inflate_zlib.cpp | tidy -- -std=c++20 -Isrc # that build has the other
echo tests/installed/embedder.cc | tidy -- -std=c++20 -Iinclude
echo tests/graphs/emulated/replay.cpp | tidy -- -std=c++20 -Isrc
echo examples/pick_backend.c | tidy -- -std=c99 -Iinclude
find tests/standins -name '*.cpp' | tidy -- -std=c++20 -Itests/standins -isystem /usr/include/libdrm

mingw_headers=$(dirname "$(x86_64-w64-mingw32-g++-posix -print-libgcc-file-name)")/include/c++
build/venv/bin/python scripts/tidy.py build/windows willrun_host "${for_gcc[@]}" \
  "--extra-arg=-isystem$mingw_headers" "--extra-arg=-isystem$mingw_headers/x86_64-w64-mingw32"

#!/usr/bin/env bash
# Makes build/TARGET-libraries, which holds all that a cross build links, and the licence of each.
# TARGET is windows, x86_64 or aarch64; the last two are Linux with glibc 2.17, and get a compiler
# in build/TARGET-compiler. The libraries are compiled from the distribution's source packages.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${1:-}
prefix=$root/build/$target-libraries
jobs=$(getconf _NPROCESSORS_ONLN)
case $target in
  windows) cc=x86_64-w64-mingw32-gcc-posix ar=x86_64-w64-mingw32-ar ;;
  x86_64 | aarch64) cc=$target-conda-linux-gnu-gcc ar=$target-conda-linux-gnu-ar ;;
  *) echo "usage: $0 windows | x86_64 | aarch64" >&2 && exit 2 ;;
esac
cmp -s "$root/scripts/static-libraries.sh" "$prefix/complete" && exit

# Its libstdc++ and libgcc matter as much as its sysroot: the distribution's need a new glibc.
install_compiler() {
  local platform=linux-${target#x86_} folder=$root/build/$target-compiler action=create
  command -v micromamba >/dev/null ||
    { echo "The compiler comes from conda-forge, so micromamba must be on the path." >&2 && exit 2; }
  [[ -d $folder/conda-meta ]] && action=install # a new copy would miss in ccache
  CONDA_PKGS_DIRS=$root/build/conda-packages micromamba $action -qy --override-channels -c conda-forge \
    -p "$folder" "gxx_impl_$platform=14.3" "sysroot_$platform=2.17" nasm
  PATH=$folder/bin:$PATH
}

# The licence of a source package, by its path there.
keep_licence() {
  local package=${1%%/*}
  cp "$1" "$prefix/licenses/$package"
  dpkg-parsechangelog -l "$package/debian/changelog" -S Version >"$prefix/licenses/$package.version"
}

keep_installed_licences() {
  local package name
  for package in "$@"; do
    name=$(dpkg-query -W -f '${source:Package}' "$package")
    cp "/usr/share/doc/$package/copyright" "$prefix/licenses/$name"
    dpkg-query -W -f '${source:Version}\n' "$package" >"$prefix/licenses/$name.version"
  done
}

compile() {
  local name=$1
  shift
  mkdir "$name.objects"
  (cd "$name.objects" && "$cc" -O2 -fPIC -DNDEBUG -c "$@")
  "$ar" rcs "$prefix/lib/lib$name.a" "$name.objects"/*.o
}

compile_zstd() {
  compile zstd "$PWD"/libzstd/lib/{common,compress,decompress}/*.c "$PWD"/libzstd/lib/decompress/*.S
  cp libzstd/lib/zstd{,_errors}.h "$prefix/include"
  keep_licence libzstd/LICENSE
}

compile_small_libraries() {
  local lzma=$PWD/xz-utils/src/liblzma
  compile lz4 "$PWD"/lz4/lib/lz4.c
  compile lzma -I"$lzma"/{api,../common,common,check,lz,lzma,rangecoder,simple,delta} -DLZMA_API_STATIC \
    -DHAVE_{STDBOOL,STDINT,INTTYPES}_H -DHAVE_CHECK_{CRC32,CRC64,SHA256} \
    -DHAVE_DECODER_{LZMA1,LZMA2,DELTA,X86,ARM,ARM64,ARMTHUMB,POWERPC,IA64,SPARC,RISCV} \
    "$lzma"/common/{*_decoder,*common,block_util,index_hash,vli_size}.c "$lzma"/check/{check,*_fast,*_table,sha256}.c \
    "$lzma"/{lz*/*_decoder,simple/*,delta/delta_{common,decoder}}.c
  compile bz2 "$PWD"/bzip2/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c
  compile yaml -I "$PWD"/libyaml/include -DYAML_DECLARE_STATIC -DYAML_VERSION_STRING='""' \
    -DYAML_VERSION_{MAJOR,MINOR,PATCH}=0 "$PWD"/libyaml/src/*.c
  compile Zydis -I "$PWD"/zydis/include -I "$PWD"/zydis/src -I "$prefix/include" \
    -D{ZYDIS,ZYCORE}_STATIC_BUILD "$PWD"/zydis/src/{Decoder,DecoderData,SharedData,Register}.c
  cp -r libyaml/include/yaml.h lz4/lib/lz4.h "$lzma"/api/lzma{,.h} bzip2/bzlib.h zydis/include/Zydis "$prefix/include"
  local file
  for file in lz4/lib/LICENSE xz-utils/COPYING bzip2/LICENSE libyaml/License zydis/LICENSE; do keep_licence $file; done
}

compile_isal() {
  make -sC libisal -f Makefile.unx -j"$jobs" lib units=igzip have_threads=n host_cpu="$target" CC="$cc -fPIC" AR="$ar" >/dev/null
  cp libisal/bin/isa-l.a "$prefix/lib/libisal.a"
  mkdir "$prefix/include/isa-l"
  cp libisal/include/*.h "$prefix/include/isa-l"
  keep_licence libisal/LICENSE
}

# Of OpenSSL, only SHA-256 and what chooses its instructions. The rest would take minutes.
compile_sha256() (
  keep_licence openssl/LICENSE.txt
  cd openssl
  ./Configure "linux-$target" no-shared no-tests CC="$cc" >/dev/null
  mapfile -t objects < <(grep -oE '^crypto/(sha/)?libcrypto-lib-(sha256(-x86_64|-armv8)?|\w*cpuid|armcap|ctype)\.o' Makefile)
  make -s -j"$jobs" build_generated
  make -s -j"$jobs" "${objects[@]}"
  "$ar" rcs "$prefix/lib/libcrypto.a" "${objects[@]}"
  cp -r include/openssl "$prefix/include"
)

echo "Building build/$target-libraries" >&2
rm -rf "$prefix"
mkdir -p "$prefix"/{include,lib,licenses,source}
cd "$prefix/source"
shopt -s nullglob # later releases of xz have no check/*_table.c
ln -s /usr/include/{CLI,nlohmann,fmt,utf8cpp,toml++,Zycore} "$prefix/include"
keep_installed_licences libcli11-dev nlohmann-json3-dev libfmt-dev libutfcpp-dev libtomlplusplus-dev libzycore-dev
"$root/scripts/unpack-sources.sh" . libzstd lz4 xz-utils bzip2 libyaml zydis
if [[ $target == windows ]]; then
  keep_installed_licences libz-mingw-w64-dev mingw-w64-common
else
  install_compiler
  ln -s /usr/include/xsimd "$prefix/include"
  keep_installed_licences libxsimd-dev
  "$root/scripts/unpack-sources.sh" . libisal openssl
  compile_isal
  compile_sha256
fi
compile_zstd &
compile_small_libraries
wait $!
cd "$prefix"
rm -rf source
cp "$root/scripts/static-libraries.sh" complete

#!/usr/bin/env bash
# Makes build/windows-libraries: the header libraries, and zstd, lz4, liblzma, libbz2, libyaml and Zydis
# cross-compiled from the distribution's source packages. It changes nothing outside that folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=$root/build/windows-libraries
cmp -s "$root/scripts/windows-libraries.sh" "$prefix/complete" && exit
echo "Building build/windows-libraries" >&2
rm -rf "$prefix"
mkdir -p "$prefix"/{include,lib,source}
ln -s /usr/include/{CLI,nlohmann,fmt,utf8cpp,toml++,Zycore} "$prefix/include"
cd "$prefix/source"

compile() {
  local name=$1
  shift
  mkdir "$name.objects"
  (cd "$name.objects" && x86_64-w64-mingw32-gcc-posix -O2 -DZSTD_DISABLE_ASM -c "$@")
  x86_64-w64-mingw32-ar rcs "$prefix/lib/lib$name.a" "$name.objects"/*.o
}

"$root/scripts/unpack-sources.sh" . libzstd lz4 xz-utils bzip2 libyaml zydis
compile zstd "$PWD"/libzstd/lib/{common,compress,decompress}/*.c &
compile lz4 "$PWD"/lz4/lib/lz4.c
lzma=$PWD/xz-utils/src/liblzma
shopt -s nullglob # later releases have no check/*_table.c
compile lzma -I"$lzma"/{api,../common,common,check,lz,lzma,rangecoder,simple,delta} -DLZMA_API_STATIC \
  -DHAVE_{STDBOOL,STDINT,INTTYPES}_H -DHAVE_CHECK_{CRC32,CRC64,SHA256} \
  -DHAVE_DECODER_{LZMA1,LZMA2,DELTA,X86,ARM,ARM64,ARMTHUMB,POWERPC,IA64,SPARC,RISCV} \
  "$lzma"/common/{*_decoder,*common,block_util,index_hash,vli_size}.c "$lzma"/check/{check,*_fast,*_table,sha256}.c \
  "$lzma"/{lz*/*_decoder,simple/*,delta/delta_{common,decoder}}.c
compile bz2 "$PWD"/bzip2/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c
compile yaml -I "$PWD"/libyaml/include -DYAML_DECLARE_STATIC -DYAML_VERSION_STRING='""' \
  -DYAML_VERSION_{MAJOR,MINOR,PATCH}=0 "$PWD"/libyaml/src/*.c
compile Zydis -I "$PWD"/zydis/include -I "$PWD"/zydis/src -I "$prefix/include" -DNDEBUG \
  -D{ZYDIS,ZYCORE}_STATIC_BUILD "$PWD"/zydis/src/{Decoder,DecoderData,SharedData,Register}.c
cp -r libyaml/include/yaml.h libzstd/lib/zstd{,_errors}.h lz4/lib/lz4.h "$lzma"/api/lzma{,.h} bzip2/bzlib.h \
  zydis/include/Zydis "$prefix/include"
wait $!
cp "$root/scripts/windows-libraries.sh" "$prefix/complete"

# With WILLRUN_OBTAIN, as under pip, what the build lacks is put into the build folder: from apt where
# there is one, and otherwise from pinned sources. It is read before project(), for the compiler.
set(unpacked ${CMAKE_BINARY_DIR}/unpacked)

# Sets unpack_worked.
function(willrun_unpack)
  set(unpack_worked FALSE PARENT_SCOPE)
  find_program(APT_GET apt-get)
  if(NOT WILLRUN_OBTAIN OR NOT APT_GET)
    return()
  endif()
  message(STATUS "Unpacking into the build folder: ${ARGN}")
  execute_process(COMMAND bash ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/unpack-packages.sh ${unpacked} ${ARGN}
                  RESULT_VARIABLE status)
  if(status EQUAL 0)
    set(unpack_worked TRUE PARENT_SCOPE)
  endif()
endfunction()

# Sets the variable `result` to the folder of the distribution's source package, or to nothing.
function(willrun_unpack_source package result)
  set(folder ${CMAKE_BINARY_DIR}/sources/${package})
  find_program(APT_GET apt-get)
  if(APT_GET AND NOT EXISTS ${folder})
    message(STATUS "Unpacking the source of ${package} into the build folder")
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/unpack-sources.sh ${CMAKE_BINARY_DIR}/sources ${package})
  endif()
  if(NOT EXISTS ${folder})
    set(folder "")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

function(willrun_obtain_compiler)
  if(NOT WILLRUN_OBTAIN OR CMAKE_CXX_COMPILER)
    return()
  endif()
  # Under pip, CXX names the compiler that built Python, which need not be installed.
  separate_arguments(named UNIX_COMMAND "$ENV{CXX} c++")
  list(GET named 0 named)
  find_program(named_compiler ${named} NO_CACHE)
  if(named_compiler)
    return()
  endif()
  unset(ENV{CXX})
  unset(ENV{CC})
  find_program(any_compiler NAMES c++ g++ clang++ NO_CACHE)
  if(any_compiler)
    return()
  endif()
  willrun_unpack(g++ libc6 libgcc-s1 libstdc++6)
  if(NOT unpack_worked)
    message(FATAL_ERROR "There is no C++ compiler. Install g++ 12 or newer.")
  endif()
  # The tools get only the libraries that the system lacks: another revision of libc would not load.
  file(GLOB libraries RELATIVE ${unpacked} ${unpacked}/usr/lib/*-linux-gnu/*.so*)
  file(MAKE_DIRECTORY ${unpacked}/tools)
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    if(NOT EXISTS /${library})
      file(CREATE_LINK ${unpacked}/${library} ${unpacked}/tools/${name} SYMBOLIC)
    endif()
  endforeach()
  foreach(entry "CXX_COMPILER;g++;--sysroot='${unpacked}'" "C_COMPILER;gcc;--sysroot='${unpacked}'"
                "AR;ar" "RANLIB;ranlib" "STRIP;strip")
    list(POP_FRONT entry variable tool)
    file(WRITE ${unpacked}/tools/${tool}
         "#!/bin/sh\nPATH='${unpacked}/usr/bin':$PATH LD_LIBRARY_PATH='${unpacked}/tools' exec ${tool} ${entry} \"$@\"\n")
    file(CHMOD ${unpacked}/tools/${tool} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(CMAKE_${variable} ${unpacked}/tools/${tool} CACHE FILEPATH "")
  endforeach()
endfunction()

function(willrun_obtain_python_headers)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig as s; print(s.get_path('include'), s.get_python_version(), sep=';', end='')"
    OUTPUT_VARIABLE answer)
  list(POP_FRONT answer folder version)
  if(NOT version OR EXISTS ${folder}/Python.h)
    return()
  endif()
  willrun_unpack(libpython${version}-dev)
  if(NOT unpack_worked)
    message(FATAL_ERROR "Python's headers are missing. Install python3-dev or python3-devel.")
  endif()
  set(Python_INCLUDE_DIR ${unpacked}/usr/include/python${version} CACHE PATH "" FORCE)
  # Debian's pyconfig.h includes the one for this CPU from there.
  add_compile_options(-idirafter ${unpacked}/usr/include)
endfunction()

set(pinned_cli11 https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
    46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da include)
set(pinned_json https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
    4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187 include)
set(pinned_fmt https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
    8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0 include)
set(pinned_utfcpp https://github.com/nemtrif/utfcpp/archive/v3.2.3.tar.gz
    3ba9b0dbbff08767bdffe8f03b10e596ca351228862722e4c9d4d126d2865250 source)
set(pinned_toml https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.4.0.tar.gz
    8517f65938a4faae9ccf8ebb36631a38c1cadfb5efa85d9a72e15b9e97d25155 include)
set(pinned_xsimd https://github.com/xtensor-stack/xsimd/archive/14.2.0.tar.gz
    21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee include)
set(pinned_zstd https://github.com/facebook/zstd/archive/v1.5.7.tar.gz
    37d7284556b20954e56e1ca85b80226768902e2edabd3b649e9e72c0c9012ee3 lib common/*.c
    compress/*.c decompress/*.c)
set(pinned_lz4 https://github.com/lz4/lz4/archive/v1.10.0.tar.gz
    537512904744b35e232912055ccf8ec66d768639ff3abe5788d90d792ec5f48b lib lz4.c)
set(pinned_yaml https://github.com/yaml/libyaml/archive/0.2.5.tar.gz
    fa240dbf262be053f3898006d502d514936c818e422afdcf33921c63bed9bf2e include ../src/*.c)
set(pinned_z https://gnupg.org/ftp/gcrypt/zlib/zlib-1.3.2.tar.gz
    bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16 . adler32.c crc32.c inf*.c zutil.c)
set(pinned_bz2 https://sourceware.org/pub/bzip2/bzip2-1.0.8.tar.gz
    ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269 .
    blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c)
set(pinned_lzma https://github.com/tukaani-project/xz/releases/download/v5.8.3/xz-5.8.3.tar.gz
    3d3a1b973af218114f4f889bbaa2f4c037deaae0c8e815eec381c3d546b974a0 src/liblzma/api
    ../common/*_decoder.c ../common/*common.c ../common/block_util.c ../common/index_hash.c ../common/vli_size.c
    ../check/check.c ../check/*_fast.c ../check/sha256.c ../lz*/*_decoder.c ../simple/*.c
    ../delta/delta_common.c ../delta/delta_decoder.c)
set(pinned_picosha2 https://github.com/okdshin/PicoSHA2/archive/refs/tags/v1.0.1.tar.gz
    9983136544234e573fe07cc1a22fdf978ad7979043e7be2e9082f6d4991ff8a8 .)
set(pinned_zydis https://github.com/zyantific/zydis/archive/refs/tags/v4.1.1.tar.gz
    45c6d4d499a1cc80780f7834747c637509777c01dca1e98c5e7c0bfaccdb1514)
set(pinned_zycore https://github.com/zyantific/zycore-c/archive/refs/tags/v1.5.2.tar.gz
    943f91eb9ab2a8cc01ab9f8b785e769a273502071e0ee8011cdfcaad93947cec)

# What their own build systems would define, and the folders of their private headers.
set(defines_zstd ZSTD_DISABLE_ASM)
set(defines_yaml YAML_VERSION_STRING="" YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=0 YAML_VERSION_PATCH=0)
set(defines_lzma LZMA1 LZMA2 DELTA X86 ARM ARM64 ARMTHUMB POWERPC IA64 SPARC RISCV)
list(TRANSFORM defines_lzma PREPEND HAVE_DECODER_)
list(APPEND defines_lzma HAVE_CHECK_CRC32 HAVE_CHECK_CRC64 HAVE_CHECK_SHA256 HAVE_STDBOOL_H HAVE_STDINT_H HAVE_INTTYPES_H)
set(private_lzma ../../common ../common ../check ../lz ../lzma ../rangecoder ../simple ../delta)

# Sets the variable `result` to the top folder of a pinned source, or to nothing if it cannot be had.
# A source that is unpacked already is used as it is.
function(willrun_download name result)
  set(${result} "" PARENT_SCOPE)
  list(GET pinned_${name} 0 address)
  list(GET pinned_${name} 1 hash)
  set(folder ${CMAKE_BINARY_DIR}/fetched/${name})
  if(NOT EXISTS ${folder})
    message(STATUS "Fetching ${address}")
    file(DOWNLOAD ${address} ${folder}.tar.gz STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 30)
    file(SHA256 ${folder}.tar.gz found)
    if(NOT found STREQUAL hash)
      message(STATUS "It did not come, or not with its pinned hash: ${status}")
      return()
    endif()
    file(ARCHIVE_EXTRACT INPUT ${folder}.tar.gz DESTINATION ${folder})
  endif()
  file(GLOB top LIST_DIRECTORIES true ${folder}/*)
  set(${result} ${top} PARENT_SCOPE)
endfunction()

# Gives deps::${name} the source in `top`. Its pin is an address, a hash, the folder of its headers,
# and the files to compile there.
function(willrun_compile name top)
  set(patterns ${pinned_${name}})
  list(POP_FRONT patterns address hash inner)
  target_include_directories(deps::${name} INTERFACE ${top}/${inner})
  if(patterns)
    list(TRANSFORM patterns PREPEND ${top}/${inner}/)
    file(GLOB sources ${patterns})
    add_library(fetched_${name} STATIC ${sources})
    target_compile_definitions(fetched_${name} PRIVATE ${defines_${name}})
    list(TRANSFORM private_${name} PREPEND ${top}/${inner}/ OUTPUT_VARIABLE private)
    target_include_directories(fetched_${name} PRIVATE ${top}/${inner} ${private})
    set_target_properties(fetched_${name} PROPERTIES COMPILE_OPTIONS "-O2;-w")
    target_link_libraries(deps::${name} INTERFACE fetched_${name})
  endif()
endfunction()

# Gives deps::${name} its pinned source. Sets fetch_worked.
function(willrun_fetch name)
  set(fetch_worked FALSE PARENT_SCOPE)
  if(NOT WILLRUN_OBTAIN OR NOT pinned_${name})
    return()
  endif()
  willrun_download(${name} top)
  if(top)
    willrun_compile(${name} ${top})
    set(fetch_worked TRUE PARENT_SCOPE)
  endif()
endfunction()

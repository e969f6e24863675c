# Finds each library, and names all that are missing at once.

# Each is its name, its header, its Debian package, and whether it has code to link.
set(wanted
  "cli11 CLI/CLI.hpp libcli11-dev NO"
  "json nlohmann/json.hpp nlohmann-json3-dev NO"
  "fmt fmt/core.h libfmt-dev NO"
  "utfcpp utf8.h libutfcpp-dev NO"
  "toml toml++/toml.h libtomlplusplus-dev NO"
  "zstd zstd.h libzstd-dev YES"
  "lz4 lz4.h liblz4-dev YES"
  "lzma lzma.h liblzma-dev YES"
  "bz2 bzlib.h libbz2-dev YES"
  "yaml yaml.h libyaml-dev YES")
if(NOT WIN32)
  # Debian keeps the second header in a folder for the CPU.
  list(APPEND wanted "crypto openssl/sha.h libssl-dev YES" "opensslconf openssl/opensslconf.h libssl-dev NO")
endif()
find_path(isal_INCLUDE_DIR isa-l/igzip_lib.h)
if(WILLRUN_ISAL AND isal_INCLUDE_DIR)
  set(inflater isal)
  list(APPEND wanted "isal isa-l/igzip_lib.h libisal-dev YES")
else()
  set(inflater zlib)
  list(APPEND wanted "z zlib.h zlib1g-dev YES")
endif()
if(has_runtime)
  list(APPEND wanted "xsimd xsimd/xsimd.hpp libxsimd-dev NO")
endif()
if(WILLRUN_TESTS)
  list(APPEND wanted
    "gtest gtest/gtest.h libgtest-dev YES"
    "gtest_main gtest/gtest.h libgtest-dev YES"
    "rapidcheck rapidcheck.h librapidcheck-dev YES")
endif()

# Sets missing_names and missing_packages.
macro(willrun_find_wanted)
  set(missing_names "")
  set(missing_packages "")
  foreach(entry ${wanted})
    separate_arguments(entry)
    list(POP_FRONT entry name header package has_code)
    # utfcpp installs its headers into a folder of their own.
    find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES utf8cpp)
    if(has_code)
      # A static library is preferred: the program starts sooner and can be copied to other machines.
      find_library(${name}_LIBRARY NAMES lib${name}.a ${name})
    endif()
    if(NOT ${name}_INCLUDE_DIR OR (has_code AND NOT ${name}_LIBRARY))
      list(APPEND missing_names ${name})
      list(APPEND missing_packages ${package})
    endif()
  endforeach()
endmacro()

willrun_find_wanted()
if(missing_packages)
  willrun_unpack(${missing_packages})
  list(APPEND CMAKE_PREFIX_PATH ${unpacked}/usr)
  willrun_find_wanted()
endif()

# SHA-256 is wanted with the CPU's own instructions, but is not worth compiling OpenSSL for.
if(WIN32)
  set(hasher bcrypt)
elseif(WILLRUN_OBTAIN AND "libssl-dev" IN_LIST missing_packages)
  set(hasher picosha2)
  list(FILTER wanted EXCLUDE REGEX libssl-dev)
  list(APPEND wanted "picosha2 picosha2.h libssl-dev NO")
  list(APPEND missing_names crypto picosha2)
else()
  set(hasher openssl)
endif()

set(still_missing "")
foreach(entry ${wanted})
  separate_arguments(entry)
  list(POP_FRONT entry name header package has_code)
  add_library(deps::${name} INTERFACE IMPORTED)
  if(NOT name IN_LIST missing_names)
    target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(deps::${name} INTERFACE ${${name}_LIBRARY})
    continue()
  endif()
  if(has_code AND WILLRUN_OBTAIN)
    enable_language(C)
  endif()
  willrun_fetch(${name})
  if(NOT fetch_worked)
    list(APPEND still_missing ${package})
  endif()
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/Zydis.cmake)
if(still_missing)
  list(REMOVE_DUPLICATES still_missing)
  list(JOIN still_missing " " names)
  message(FATAL_ERROR "These libraries are missing (Debian's names): ${names}")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/PositionIndependent.cmake)

target_compile_definitions(deps::yaml INTERFACE YAML_DECLARE_STATIC)
target_compile_definitions(deps::lzma INTERFACE LZMA_API_STATIC)
set(hasher_bcrypt bcrypt)
set(hasher_openssl deps::crypto deps::opensslconf)
set(hasher_picosha2 deps::picosha2)
add_library(deps::hasher INTERFACE IMPORTED)
target_link_libraries(deps::hasher INTERFACE ${hasher_${hasher}})
if(inflater STREQUAL isal)
  add_library(deps::inflater ALIAS deps::isal)
else()
  add_library(deps::inflater ALIAS deps::z)
endif()
find_package(Threads REQUIRED)

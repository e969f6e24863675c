if(WIN32)
  set(other_os posix)
else()
  set(other_os windows)
endif()

# One target for each layer. A layer links only those that docs/architecture.md allows it.
function(willrun_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/io/(inflate|sha256)_[a-z0-9]+.cpp$")
  list(FILTER sources EXCLUDE REGEX "/simd/")
  list(FILTER sources EXCLUDE REGEX "/host/${other_os}/")
  add_library(willrun_${name} STATIC ${sources})
  target_include_directories(willrun_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  willrun_unite(willrun_${name})
  list(TRANSFORM ARGN PREPEND willrun_ OUTPUT_VARIABLE layers)
  target_link_libraries(willrun_${name} PUBLIC ${layers})
endfunction()

willrun_layer(base)
willrun_layer(model base)
willrun_layer(catalog model)
willrun_layer(linker model)
willrun_layer(host linker)
willrun_layer(vendors catalog)
willrun_layer(machine host vendors)
willrun_layer(io base)
willrun_layer(fs io host)
willrun_layer(formats fs catalog)
willrun_layer(loader formats linker)
willrun_layer(lock model)
willrun_layer(pyenv loader lock)
willrun_layer(net io host)
willrun_layer(cache pyenv)
willrun_layer(image cache net)
willrun_layer(wheels cache net)
willrun_layer(advice vendors)
willrun_layer(judge advice)
willrun_layer(explain judge)
willrun_layer(query judge)
willrun_layer(route vendors)
willrun_layer(ops model)
willrun_layer(report model)
willrun_layer(app machine image wheels explain query route ops)

set_source_files_properties(base/format.cpp lock/toml_document.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# It compiles fmt, inside which newer GCCs see an overflow that is not there.
set_source_files_properties(base/format.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overflow>")
target_link_libraries(willrun_base PUBLIC deps::fmt deps::json Threads::Threads PRIVATE deps::utfcpp)
target_link_libraries(willrun_io PRIVATE deps::zstd deps::lz4 deps::lzma deps::bz2 deps::inflater deps::hasher)
target_link_libraries(willrun_formats PRIVATE deps::zydis)
target_link_libraries(willrun_lock PRIVATE deps::toml deps::utfcpp)
target_link_libraries(willrun_ops PRIVATE deps::yaml)
target_sources(willrun_io PRIVATE io/inflate_${inflater}.cpp io/sha256_${hasher}.cpp)
if(WIN32)
  # Both include windows.h, whose macros would reach the other files.
  set_source_files_properties(io/sha256_bcrypt.cpp io/xz_bzip2.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(willrun_host PRIVATE setupapi)
else()
  target_link_libraries(willrun_host PRIVATE ${CMAKE_DL_LIBS})
endif()

# The kernels, once for each instruction set. Its name is a value of ATEN_CPU_CAPABILITY.
function(willrun_kernel_table set name)
  add_library(willrun_kernels_${set} OBJECT runtime/kernels/simd/kernel_table.cpp)
  target_include_directories(willrun_kernels_${set} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(willrun_kernels_${set} PRIVATE deps::xsimd)
  target_compile_definitions(willrun_kernels_${set} PRIVATE WILLRUN_SET=${set}
    WILLRUN_SET_NAME="${name}" WILLRUN_KERNELS=${set}_kernels WILLRUN_XSIMD=xsimd_${set})
  # Unoptimised, it would lend its copies of the standard library's functions to the others.
  # Debian's xsimd leaves it to the compiler to fuse AVX-512's multiplications and additions.
  target_compile_options(willrun_kernels_${set} PRIVATE -O2 -ffp-contract=fast ${ARGN})
  if(WILLRUN_SANITIZE)
    # Instrumenting the unrolled loops takes minutes. Their tests surround each tensor with NaNs.
    target_compile_options(willrun_kernels_${set} PRIVATE -fno-sanitize=all -g0)
  endif()
  target_sources(willrun_runtime PRIVATE $<TARGET_OBJECTS:willrun_kernels_${set}>)
endfunction()

if(has_runtime)
  willrun_layer(runtime base)
  willrun_kernel_table(baseline default)  # SSE2 on x86-64, and NEON on 64-bit Arm
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    willrun_kernel_table(avx2 avx2 -mavx2 -mfma)
    # GCC 12 warns of its own intrinsics.
    willrun_kernel_table(avx512 avx512 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512cd -mavx512vl
      -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
endif()

file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*.tsv)
list(FILTER tables EXCLUDE REGEX "sources.tsv$")
add_custom_command(
  OUTPUT embedded_tables.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded_tables.cpp "-DTABLES=${tables}"
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedTables.cmake
  DEPENDS ${tables} ${PROJECT_SOURCE_DIR}/cmake/EmbedTables.cmake
  VERBATIM)
target_sources(willrun_catalog PRIVATE embedded_tables.cpp)
target_compile_options(willrun_catalog PRIVATE -Wno-overlength-strings)

# The Python that bisect puts on a program's path.
set(standalone ${CMAKE_CURRENT_SOURCE_DIR}/app/standalone)
file(READ ${standalone}/willrun_capture.py capture_source)
file(READ ${standalone}/reproduce.py reproduce_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${standalone}/willrun_capture.py ${standalone}/reproduce.py)
configure_file(${standalone}/standalone_sources.h.in standalone/standalone_sources.h @ONLY)
target_include_directories(willrun_app SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/standalone)

file(GLOB_RECURSE readers CONFIGURE_DEPENDS formats/*)
list(APPEND readers fs/archive/tar.cpp fs/retention.cpp image/layer_facts.cpp image/layer_reader.cpp
  cache/summary_coding.cpp cache/facts_cache.cpp model/artifact.h model/host.h model/cpu.h
  model/target.h cache/fields.h pyenv/retention.cpp pyenv/binary_strings.cpp
  cache/blocks.cpp cache/stand_ins.cpp loader/library_summary.cpp pyenv/cpu_choice.cpp
  pyenv/package_files.cpp pyenv/python_source.cpp pyenv/source_summary.cpp wheels/wheel_entry.cpp
  wheels/wheel_members.cpp wheels/wheel_members.h wheels/wheel_reader.cpp
  loader/symbol_table.cpp pyenv/import_walk.cpp wheels/wheel_entry.h)
add_custom_command(
  OUTPUT reader_version.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/reader_version.cpp "-DFILES=${readers}"
          -P ${PROJECT_SOURCE_DIR}/cmake/ReaderVersion.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${readers} ${PROJECT_SOURCE_DIR}/cmake/ReaderVersion.cmake
  VERBATIM)
target_sources(willrun_cache PRIVATE reader_version.cpp)
set_source_files_properties(reader_version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HAS_STATIC_RUNTIME)

# What users run or load. Loading the shared C++ library would be a third of a short run, and a
# host program may bring an older one.
function(willrun_front target)
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE WILLRUN_VERSION="${PROJECT_VERSION}")
  if(MINGW)
    target_link_options(${target} PRIVATE -static)
  elseif(HAS_STATIC_RUNTIME AND NOT WILLRUN_SANITIZE)
    # Debian's static zlib and zstd link into a shared object only if nothing of them is exported.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
endfunction()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(willrun ${cli_sources})
willrun_unite(willrun)
willrun_front(willrun willrun_app willrun_report deps::cli11)

if(WILLRUN_SANITIZE OR NOT (WILLRUN_LIBRARY OR WILLRUN_PYTHON))
  return()
endif()
add_executable(willrun-probe probe/main.cpp)
willrun_front(willrun-probe willrun_host)

if(WILLRUN_LIBRARY)
  add_library(willrun_shared SHARED capi/willrun.cpp)
  willrun_front(willrun_shared willrun_app willrun_report)
  target_include_directories(willrun_shared PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(willrun_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
  set_target_properties(willrun_shared PROPERTIES
    OUTPUT_NAME willrun EXPORT_NAME willrun VERSION ${PROJECT_VERSION} SOVERSION 0)
  add_dependencies(willrun_shared willrun-probe)
endif()

if(WILLRUN_PYTHON)
  if(Python_EXECUTABLE AND NOT CMAKE_CROSSCOMPILING)
    willrun_obtain_python_headers()
  endif()
  # The stable ABI is used where the wheel's tag asks for it.
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  if(NOT nanobind_ROOT)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
    python/interruptible.cpp python/module.cpp)
  get_target_property(nanobind_library _core LINK_LIBRARIES)
  target_compile_options(${nanobind_library} PRIVATE -w)
  if(MINGW)
    # Python's headers before 3.11 define it only for Microsoft's compiler.
    target_compile_definitions(${nanobind_library} PUBLIC MS_WIN64=)
  endif()
  willrun_unite(${nanobind_library})
  willrun_unite(_core)
  willrun_front(_core willrun_app willrun_report)
  add_dependencies(_core willrun-probe)
  if(has_runtime)
    file(GLOB runtime_bindings CONFIGURE_DEPENDS python/routing.cpp python/static/*.cpp)
    target_sources(_core PRIVATE ${runtime_bindings})
    target_link_libraries(_core PRIVATE willrun_runtime)
  endif()
endif()

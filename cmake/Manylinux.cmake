# Builds for Linux with glibc 2.17, with what `scripts/static-libraries.sh CPU` made.
# WILLRUN_CPU is x86_64 or aarch64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WILLRUN_CPU)
get_filename_component(stem ${CMAKE_CURRENT_LIST_DIR}/../build/${WILLRUN_CPU} ABSOLUTE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${WILLRUN_CPU})
set(CMAKE_CXX_COMPILER ${stem}-compiler/bin/${WILLRUN_CPU}-conda-linux-gnu-g++)
# conda-forge's own specs would put the compiler's folder into every file's RPATH.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -specs=builtin.specs)
endforeach()

# Never the build machine's own headers and libraries.
set(CMAKE_FIND_ROOT_PATH ${stem}-libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

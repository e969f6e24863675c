find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Plain values are built with designated initialisers that leave the other fields at their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers)
# A new vendor, code or action must not build until each switch over them handles it.
add_compile_options(-Werror=switch)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside the standard library's string and optional when it optimises.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
else()
  # Clang reports this inside libstdc++ 12's stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(WILLRUN_WERROR)
  add_compile_options(-Werror)
endif()

if(WILLRUN_SANITIZE)
  add_compile_options(-fsanitize=${WILLRUN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${WILLRUN_SANITIZE})
endif()
if(WILLRUN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Most of a file's compile time goes to the templates that its neighbours use too.
function(willrun_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WILLRUN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE
  willrun_app willrun_report willrun_runtime deps::rapidcheck deps::gtest_main deps::gtest deps::zstd)
target_compile_definitions(unit_tests PRIVATE WILLRUN_DATA_FOLDER="${PROJECT_SOURCE_DIR}/data")
willrun_unite(unit_tests)
target_include_directories(unit_tests PRIVATE unit)
# Optimising the tests themselves only lengthens the build.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit_tests COMMAND unit_tests)

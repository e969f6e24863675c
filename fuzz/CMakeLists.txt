# With WILLRUN_FUZZ this is libFuzzer. Otherwise it runs the files that it is given, once each.
add_executable(fuzzer entry.cpp image_targets.cpp lock_targets.cpp login_targets.cpp steps.cpp targets.cpp tree.cpp wheel_targets.cpp)
target_link_libraries(fuzzer PRIVATE willrun_app willrun_report)
if(WILLRUN_FUZZ)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzzer PRIVATE replay.cpp)
endif()

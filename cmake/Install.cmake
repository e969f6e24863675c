if(SKBUILD)
  # The program goes straight onto PATH, with no Python script in front of it.
  install(TARGETS willrun DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS _core willrun-probe DESTINATION willrun)
  return()
endif()

# A release packs the components "program" and "library", each by itself.
install(TARGETS willrun COMPONENT program)

# The program describes itself, so that these cannot drift from its options.
function(willrun_install_description form destination)
  cmake_path(GET destination PARENT_PATH folder)
  cmake_path(GET destination FILENAME name)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:willrun>\" --describe ${form}
    OUTPUT_FILE \"${PROJECT_BINARY_DIR}/willrun.${form}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${PROJECT_BINARY_DIR}/willrun.${form} DESTINATION ${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  willrun_install_description(man ${CMAKE_INSTALL_MANDIR}/man1/willrun.1)
  willrun_install_description(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/willrun)
  willrun_install_description(zsh ${CMAKE_INSTALL_DATADIR}/zsh/site-functions/_willrun)
  willrun_install_description(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/willrun.fish)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/willrun)
if(NOT TARGET willrun_shared)
  return()
endif()
install(TARGETS willrun_shared EXPORT willrun)
install(TARGETS willrun-probe DESTINATION ${CMAKE_INSTALL_LIBDIR}/willrun)
install(DIRECTORY include/willrun TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/willrun)
write_basic_package_version_file(willrunConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT willrun FILE willrunConfig.cmake NAMESPACE willrun:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/willrunConfigVersion.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that --prefix may be given at install time.
file(RELATIVE_PATH headers_from_here ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT willrun.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@headers_from_here@

Name: willrun
Description: Which GPUs a machine has, and whether a build will run on them
Version: @PROJECT_VERSION@
Libs: -L${libdir} -lwillrun
Cflags: -I${includedir}
]])
install(FILES ${PROJECT_BINARY_DIR}/willrun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

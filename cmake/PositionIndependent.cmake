# Debian's libbz2.a is not position-independent, so it links into the program, but not into the
# shared library or the Python module. With WILLRUN_STATIC_BZIP2 it is then compiled here, as Zydis
# is. Failing that, and for any other such library, the shared one is used.

# Sets links_shared: whether a shared object can take `symbol` from the library of deps::${name}.
function(willrun_try_shared_link name symbol)
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -shared -Wl,-u,${symbol},--exclude-libs,ALL,-z,text ${${name}_LIBRARY}
            -o ${CMAKE_BINARY_DIR}/CMakeFiles/trial.so
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${status}" 0 worked)
  set(links_shared ${worked} PARENT_SCOPE)
endfunction()

if(WIN32 OR WILLRUN_SANITIZE OR NOT (WILLRUN_LIBRARY OR WILLRUN_PYTHON))
  return()
endif()
foreach(entry "bz2;BZ2_bzDecompress" "lzma;lzma_stream_decoder" "crypto;SHA256_Update")
  list(POP_FRONT entry name symbol)
  if(name IN_LIST missing_names OR NOT ${name}_LIBRARY MATCHES "\\.a$")
    continue()
  endif()
  willrun_try_shared_link(${name} ${symbol})
  if(links_shared)
    continue()
  endif()
  set_target_properties(deps::${name} PROPERTIES INTERFACE_LINK_LIBRARIES "")
  set(source "")
  if(name STREQUAL bz2 AND WILLRUN_STATIC_BZIP2)
    willrun_unpack_source(bzip2 source)
    if(NOT source)
      willrun_download(bz2 source)
    endif()
  endif()
  if(source)
    enable_language(C)
    willrun_compile(${name} ${source})
  else()
    find_library(${name}_SHARED_LIBRARY ${name} REQUIRED)
    message(STATUS "The program will need ${${name}_SHARED_LIBRARY}")
    target_link_libraries(deps::${name} INTERFACE ${${name}_SHARED_LIBRARY})
  endif()
endforeach()

# The oldest versions that do: those of Enterprise Linux 9, or older.
set(LEAST_gnutls 3.7.3)
set(LEAST_jansson 2.14)
set(LEAST_libcurl 7.76)
set(LEAST_libfabric 1.11)
set(LEAST_libmicrohttpd 0.9.72)
set(LEAST_libxxhash 0.8.0)
set(LEAST_sqlite3 3.34)

function(psmgate_check_version package)
  set(found ${${package}_VERSION})
  if(DEFINED LEAST_${package} AND found VERSION_LESS LEAST_${package})
    message(FATAL_ERROR "${package} ${found} is too old: psmgate needs ${LEAST_${package}} or later")
  endif()
endfunction()

# Links TARGET to libraries by their pkg-config names.
function(psmgate_packages target)
  foreach(package IN LISTS ARGN)
    pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    psmgate_check_version(${package})
    target_link_libraries(${target} PUBLIC PkgConfig::${package})
  endforeach()
endfunction()

# psmgate_folder(NAME [USES target...] [PACKAGES pkg-config-name...] [EXCEPT file...])
#
# Makes a library of the current folder's C files. Headers are included by their path from the top
# of the tree, which is not on the include path: each folder offers a private tree with one link
# to itself. So including a folder that is not among USES fails the build.
function(psmgate_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PACKAGES;EXCEPT")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  add_library(${name} STATIC ${sources})

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  get_filename_component(parent ${view}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${view})

  target_link_libraries(${name} PUBLIC ${arg_USES})
  psmgate_packages(${name} ${arg_PACKAGES})
endfunction()

# Puts FILE into TARGET as `const char SYMBOL[]`, NUL-terminated, and `const size_t SYMBOL_size`.
function(psmgate_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${symbol}.c)
  add_custom_command(OUTPUT ${source} DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DINPUT=${file} -DOUTPUT=${source}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(${target} PRIVATE ${source})
endfunction()

add_subdirectory(harness)

# psmgate_test(FILE [THREADED] [ON_ADAPTER filter] [USES target...])
#
# Makes the cmocka program FILE.c a test named <folder>/<FILE>. THREADED ones run under
# ThreadSanitizer too. The cases that match ON_ADAPTER run again over psm2/hfi, on the software
# adapter, as <folder>/<FILE>-hfi.
function(psmgate_test file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "THREADED" "ON_ADAPTER" "USES")
  if(PSMGATE_SANITIZE STREQUAL thread AND NOT arg_THREADED)
    return()
  endif()
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(target test_${folder}_${file})
  add_executable(${target} ${file}.c)
  target_link_libraries(${target} PRIVATE harness ${arg_USES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  add_test(NAME ${folder}/${file} COMMAND ${target})
  set_tests_properties(${folder}/${file} PROPERTIES TIMEOUT 300)
  if(arg_ON_ADAPTER AND NOT PSMGATE_SANITIZE STREQUAL thread)
    add_test(NAME ${folder}/${file}-hfi COMMAND ${target})
    set_tests_properties(${folder}/${file}-hfi PROPERTIES TIMEOUT 300
                         ENVIRONMENT "TEST_ON_ADAPTER=1;TEST_FILTER=${arg_ON_ADAPTER}")
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_ITEM suites harness)
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()

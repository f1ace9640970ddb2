if(NOT PSMGATE_SANITIZE STREQUAL thread)
  add_test(NAME slurm/staging COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lab ${PROJECT_BINARY_DIR}
                                      ${CMAKE_CURRENT_SOURCE_DIR}/staging)
  set_tests_properties(slurm/staging PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endif()

psmgate_test(compatibility USES copying)
if(TARGET test_release_compatibility)
  set(commit 410dccf)
  set(folder ${PROJECT_BINARY_DIR}/release-${commit})
  add_custom_target(earlier_release VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-release ${commit} ${folder} -G ${CMAKE_GENERATOR}
            -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
            -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER})
  add_dependencies(test_release_compatibility earlier_release)
  target_compile_definitions(test_release_compatibility PRIVATE
                             RELEASE="${commit}" RELEASE_PROGRAM="${folder}/build/bin/psmgate"
                             RELEASE_MODULES="${folder}/build/lib/psmgate")
endif()

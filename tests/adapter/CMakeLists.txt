add_subdirectory(device)

psmgate_test(copies USES copying)
psmgate_test(settings USES copying)
psmgate_test(congestion USES copying)
psmgate_test(faults USES copying)

psmgate_test(paths USES copying paths_fixtures)
if(TARGET test_adapter_paths)
  add_dependencies(test_adapter_paths pretend)
  target_compile_definitions(test_adapter_paths PRIVATE
    PRELOADED="$<TARGET_FILE:software_adapter>:$<TARGET_FILE:mock_umad>:$<TARGET_FILE:pretend>")
endif()

# For tests/kernel/run, which ctest does not start.
add_executable(replay_cuts EXCLUDE_FROM_ALL replay_cuts.c)
target_link_libraries(replay_cuts PRIVATE journal storage)
set_target_properties(replay_cuts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

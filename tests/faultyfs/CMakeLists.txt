psmgate_folder(faultyfs USES copying EXCEPT mirror.c)

add_executable(faultyfs_mirror mirror.c)
target_include_directories(faultyfs_mirror PRIVATE ${PROJECT_BINARY_DIR}/include/faultyfs)
psmgate_packages(faultyfs_mirror fuse3)
set_target_properties(faultyfs_mirror PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
add_dependencies(faultyfs faultyfs_mirror)

# It is preloaded ahead of any sanitizer's library, so it is built without one.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(software_adapter SHARED ${sources})
target_compile_options(software_adapter PRIVATE -O2 -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(software_adapter PRIVATE -fno-sanitize=all)
target_link_libraries(software_adapter PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(software_adapter PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

add_library(datasets_support STATIC support.c)
target_include_directories(datasets_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(datasets_support PUBLIC faultyfs)

psmgate_test(mirror USES datasets_support)
psmgate_test(verify USES datasets_support)
psmgate_test(remove THREADED USES datasets_support)
psmgate_test(gather USES datasets_support)
psmgate_test(commands USES datasets_support)

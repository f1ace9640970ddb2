add_library(users_support STATIC support.c)
target_include_directories(users_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(users_support PUBLIC copying)

psmgate_test(copies THREADED USES users_support)
psmgate_test(privacy USES users_support)
psmgate_test(tokens THREADED USES users_support)
psmgate_test(jobs USES users_support)
psmgate_test(paths USES users_support)

add_subdirectory(device)

psmgate_test(copies USES copying)

add_subdirectory(device)

psmgate_test(copies USES copying)
psmgate_test(settings USES copying)

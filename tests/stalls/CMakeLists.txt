psmgate_test(bulk USES copying)

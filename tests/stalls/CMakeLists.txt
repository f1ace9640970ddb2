psmgate_test(bulk USES copying)
psmgate_test(mounts USES faultyfs)

psmgate_test(stand_in USES faultyfs)
psmgate_test(excludes USES copying storage)

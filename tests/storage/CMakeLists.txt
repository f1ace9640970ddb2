psmgate_test(stand_in USES faultyfs)

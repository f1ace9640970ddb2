psmgate_folder(paths_common USES base)

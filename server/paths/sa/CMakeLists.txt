psmgate_folder(paths_sa USES base paths_common PACKAGES libibumad)

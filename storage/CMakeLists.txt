psmgate_folder(storage USES base)

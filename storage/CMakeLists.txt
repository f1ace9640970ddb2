psmgate_folder(storage USES base PACKAGES libxxhash)

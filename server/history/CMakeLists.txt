psmgate_folder(history USES base fabric jobs lanes PACKAGES libxxhash)

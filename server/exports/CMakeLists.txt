psmgate_folder(exports USES base storage)

psmgate_folder(control USES base)

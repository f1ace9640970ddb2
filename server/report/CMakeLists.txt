psmgate_folder(report USES base cluster doctor history peers)

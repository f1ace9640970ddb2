psmgate_folder(jobs USES base control events journal peers)

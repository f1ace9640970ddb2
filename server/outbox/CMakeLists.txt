psmgate_folder(outbox USES base control journal peers)

psmgate_folder(messages USES base)

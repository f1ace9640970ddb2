psmgate_folder(transfer_calls USES base exports messages peers storage)

psmgate_folder(transfer_driver USES base control events journal peers transfer_calls)

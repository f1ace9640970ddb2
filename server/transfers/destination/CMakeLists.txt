psmgate_folder(transfer_destination USES base control lanes peers transfer_calls)

psmgate_folder(transfer_sender USES base control lanes peers transfer_calls transfer_destination)

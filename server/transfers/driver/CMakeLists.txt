psmgate_folder(transfer_driver USES base control events jobs journal outbox peers transfer_calls)

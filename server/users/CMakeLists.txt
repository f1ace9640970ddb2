psmgate_folder(users USES base journal outbox peers storage PACKAGES gnutls)

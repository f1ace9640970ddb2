psmgate_folder(http USES base PACKAGES libmicrohttpd gnutls)

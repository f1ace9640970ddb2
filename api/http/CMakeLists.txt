psmgate_folder(http USES base users PACKAGES libmicrohttpd gnutls)

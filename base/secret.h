/* Tokens and keys, which live in files. Any thread that may block. */
#pragma once

#include "base/status.h"

enum {
    SECRET_SIZE = 1025
};

/* 256 random bits in hex, as a line for a file. */
void secret_make(char secret[SECRET_SIZE]);
/* Fails if the file's mode lets other users read or change it. */
bool secret_is_private(const char *path, struct error *err);
/* Reads a secret. With `create`, a file that is absent is made with a random one, mode 0600. */
bool secret_load(const char *path, bool create, char secret[SECRET_SIZE], struct error *err);
/* Compares in a time that does not depend on where they differ. An empty secret matches nothing. */
bool secret_equal(const char *secret, const char *given);

/* Whole reads and writes of descriptors and small files. Any thread that may block. */
#pragma once

#include "base/status.h"

#include <sys/types.h>

/* Reads until `size` or the end of the file. Returns the count, or -1 with errno. */
ssize_t read_at(int fd, void *buffer, size_t size, off_t offset);
/* Each writes everything, or returns false with errno. */
bool write_at(int fd, const void *buffer, size_t size, off_t offset);
bool write_all(int fd, const void *buffer, size_t size);
/* Closes *fd if it is open and sets it to -1. Keeps errno. */
void close_fd(int *fd);

/* Reads a file of fewer than `size` bytes as text, without its BOM and outer white space. */
bool file_read_text(const char *path, char *text, size_t size, struct error *err);
/* Replaces a file atomically and durably. */
bool file_replace(const char *path, const char *text, mode_t mode, struct error *err);
/* mkdir -p */
bool make_folders(const char *path, mode_t mode, struct error *err);
/* A path in the folder of the worker and the transport modules: ../lib/psmgate from the program. */
bool private_path(const char *name, char *path, size_t size, struct error *err);

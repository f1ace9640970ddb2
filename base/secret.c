#include "base/secret.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void secret_make(char secret[SECRET_SIZE])
{
    snprintf(secret, SECRET_SIZE, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "\n",
             random_u64(), random_u64(), random_u64(), random_u64());
}

/* The group may read a file of root's, since that is how Kubernetes and systemd hand one over. */
bool secret_is_private(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return fail_errno(err, "cannot open %s", path);
    if (S_ISDIR(info.st_mode))
        return fail(err, STATUS_INVALID, "%s is a folder, not a file", path);
    bool handed_over = info.st_uid == 0 && geteuid() != 0;
    return !(info.st_mode & (S_IROTH | S_IWOTH | S_IWGRP | (handed_over ? 0 : S_IRGRP))) ||
           fail(err, STATUS_PERMISSION,
                "%s has mode %04o, so other users can read or change it: run chmod 600 on it", path,
                info.st_mode & 07777);
}

bool secret_load(const char *path, bool create, char secret[SECRET_SIZE], struct error *err)
{
    if (create && access(path, F_OK) != 0 && errno == ENOENT) {
        secret_make(secret);
        if (!file_replace(path, secret, 0600, err))
            return false;
    }
    return secret_is_private(path, err) && file_read_text(path, secret, SECRET_SIZE, err) &&
           (*secret || fail(err, STATUS_INVALID, "%s is empty", path));
}

bool secret_equal(const char *secret, const char *given)
{
    size_t length = strlen(secret), given_length = strlen(given);
    volatile unsigned difference = length != given_length || !length;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(secret[i] ^ given[i < given_length ? i : given_length]);
    return !difference;
}

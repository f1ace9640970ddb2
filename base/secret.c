#include "base/secret.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

bool secret_load(const char *path, bool create, char secret[SECRET_SIZE], struct error *err)
{
    if (create && access(path, F_OK) != 0 && errno == ENOENT) {
        snprintf(secret, SECRET_SIZE, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "\n",
                 random_u64(), random_u64(), random_u64(), random_u64());
        if (!file_replace(path, secret, 0600, err))
            return false;
    }
    return file_read_text(path, secret, SECRET_SIZE, err) &&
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

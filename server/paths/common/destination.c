#include "server/paths/common/destination.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    GUID_DIGITS = 16,
    /* Omni-Path's LIDs have 24 bits; a larger number can only be a GUID. */
    LARGEST_LID_FORM = 0xffffff,
};

/* The forms without 0x: 0011:7501:0100:0020 as in sysfs, or the 16 digits alone. */
static bool parse_bare_guid(const char *text, uint64_t *guid)
{
    char digits[GUID_DIGITS + 1] = "";
    size_t length = strlen(text), count = 0;
    bool grouped = length == GUID_DIGITS + 3;
    if (!grouped && length != GUID_DIGITS)
        return false;
    for (size_t i = 0; i < length; i++) {
        bool between = grouped && i % 5 == 4;
        if (between ? text[i] != ':' : !isxdigit((unsigned char)text[i]))
            return false;
        if (!between)
            digits[count++] = text[i];
    }
    *guid = strtoull(digits, NULL, 16);
    return true;
}

static bool take_number(const char *text, uint64_t number, struct destination *destination,
                        struct error *err)
{
    bool written_as_guid = strlen(text) >= GUID_DIGITS;
    if (number > LARGEST_LID_FORM || (number && written_as_guid))
        destination->gid.guid = number;
    else if (number && number <= LAST_UNICAST_LID)
        destination->lid = (uint16_t)number;
    else
        return fail(err, STATUS_INVALID, "%s is not a unicast LID: those go from 1 to %d (0x%x)",
                    text, LAST_UNICAST_LID, LAST_UNICAST_LID);
    return true;
}

bool destination_parse(const char *text, struct destination *destination, struct error *err)
{
    uint64_t number;
    struct gid gid;
    *destination = (struct destination){0};
    if (!*text || strlen(text) >= DESCRIPTION_SIZE)
        return fail(err, STATUS_INVALID, "'dest' must be a name, LID, GID or GUID of 1 to %d bytes",
                    DESCRIPTION_SIZE - 1);
    if (parse_bare_guid(text, &number) || parse_u64(text, &number))
        return take_number(text, number, destination, err);
    if (!gid_parse(text, &gid)) {
        COPY_TEXT(destination->name, text);
        return true;
    }
    destination->gid = gid;
    return gid.guid || fail(err, STATUS_INVALID, "the GID %s has no GUID in its low half", text);
}

const char *destination_text(const struct destination *destination, char *text, size_t size)
{
    char gid[GID_TEXT_SIZE];
    gid_format(destination->gid, gid);
    if (destination->lid)
        snprintf(text, size, "LID %u", destination->lid);
    else if (destination->gid.prefix)
        snprintf(text, size, "GID %s", gid);
    else if (destination->gid.guid)
        snprintf(text, size, "GUID 0x%" PRIx64, destination->gid.guid);
    else
        snprintf(text, size, "the name '%s'", destination->name);
    return text;
}

size_t host_length(const char *description)
{
    return strcspn(description, " ");
}

bool description_matches(const char *description, const char *name)
{
    size_t length = host_length(description);
    return !strcasecmp(description, name) ||
           (length == strlen(name) && !strncasecmp(description, name, length));
}

/* Hostlists and CPU sets, as users type them. */
#include "fuzz.h"

#include "base/cpuset.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <sys/param.h>

/* The names, written out with commas, are a hostlist for themselves: so none is a repeat. */
static void check_names(const struct strings *names)
{
    char *joined;
    size_t size, count = MIN(names->count, 64);
    FILE *out = open_memstream(&joined, &size);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s", i ? "," : "", names->items[i]);
    fclose(out);
    struct strings again = {0};
    struct error err;
    require(hostlist_expand(joined, &again, &err) && again.count == count);
    for (size_t i = 0; i < count; i++)
        require(!strcmp(again.items[i], names->items[i]));
    for (size_t i = 0; i < names->count; i++)
        require(name_valid(names->items[i]));
    strings_free(&again);
    free(joined);
}

void fuzz_hostlists(const uint8_t *data, size_t size)
{
    char *text = text_from(data, size);
    struct strings names = {0};
    struct error err = {0};
    if (hostlist_expand(text, &names, &err)) {
        require(names.count >= 1 && names.count <= HOSTLIST_MOST);
        check_names(&names);
    } else {
        require(!names.count && err.code == STATUS_INVALID && *err.detail);
    }
    strings_free(&names);
    free(text);
}

void fuzz_cpu_sets(const uint8_t *data, size_t size)
{
    static const int machines[] = {1, 2, 96, CPU_SETSIZE, 4 * CPU_SETSIZE};
    char *text = text_from(data, size);
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        cpu_set_t cpus;
        struct error err = {0};
        if (!cpuset_parse(text, machines[i], &cpus, &err)) {
            require(err.code == STATUS_INVALID && *err.detail);
            continue;
        }
        int within = 0;
        for (int core = 0; core < MIN(machines[i], CPU_SETSIZE); core++)
            within += CPU_ISSET((size_t)core, &cpus) != 0;
        require(within > 0 && within == CPU_COUNT(&cpus));
    }
    free(text);
}

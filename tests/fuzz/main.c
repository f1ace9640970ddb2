#include "fuzz.h"

#include <stdio.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"frames", fuzz_frames},           {"manifests", fuzz_manifests},
    {"name_server", fuzz_name_server}, {"ibacm", fuzz_ibacm},
    {"sa_replies", fuzz_sa_replies},   {"cca", fuzz_cca},
    {"hostlists", fuzz_hostlists},     {"cpu_sets", fuzz_cpu_sets},
};
static fuzz_target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (!strcmp(targets[i].name, name))
            chosen = targets[i].run;
    require(chosen);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen(data, size);
    return 0;
}

void broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

void *copy_of(const void *data, size_t size)
{
    void *copy = malloc(size);
    require(copy);
    return memcpy(copy, data, size);
}

char *text_from(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    require(text);
    return text;
}

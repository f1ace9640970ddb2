/*
 * Makes one allocation of the gateway fail. The file ALLOCATION_COUNTDOWN holds a number that the
 * test sets and each allocation lowers; the allocation that brings it to 0 fails.
 */
#include <fcntl.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_long *countdown;
static _Thread_local bool inside_call;

static bool must_fail(void)
{
    return countdown && !inside_call && atomic_fetch_sub(countdown, 1) == 1;
}

/*
 * Each wrapped call counts as one allocation. That includes the parser and the printer of jansson
 * 2.14, which ignore some failures inside and would go on with damaged text.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (must_fail())                                                                           \
            return NULL;                                                                           \
        bool was_inside = inside_call;                                                             \
        inside_call = true;                                                                        \
        type result = __real_##name arguments;                                                     \
        inside_call = was_inside;                                                                  \
        return result;                                                                             \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, json_dumps, (const json_t *json, size_t flags), (json, flags))

json_t *__real_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error)
{
    if (must_fail()) {
        if (error) /* jansson too leaves it without a text */
            *error = (json_error_t){0};
        return NULL;
    }
    inside_call = true;
    json_t *json = __real_json_loadb(text, size, flags, error);
    inside_call = false;
    return json;
}

json_t *__wrap_json_loads(const char *text, size_t flags, json_error_t *error)
{
    return __wrap_json_loadb(text, strlen(text), flags, error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */

__attribute__((constructor)) static void map_countdown(void)
{
    const char *path = getenv("ALLOCATION_COUNTDOWN");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    countdown = shared;
    json_set_alloc_funcs(malloc, free); /* which is the wrapped one here */
}

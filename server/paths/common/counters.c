#include "server/paths/common/counters.h"

#include "base/status.h"

#include <stdatomic.h>

static const char *const names[] = {
#define X(name, text) text,
    PATH_COUNTERS(X)
#undef X
};

static _Atomic int64_t values[COUNT_OF(names)];

void counter_add(enum path_counter counter, int64_t amount)
{
    atomic_fetch_add_explicit(&values[counter], amount, memory_order_relaxed);
}

void counter_set(enum path_counter counter, int64_t value)
{
    atomic_store_explicit(&values[counter], value, memory_order_relaxed);
}

void counters_describe(json_t *object)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set_new(object, names[i], json_integer(values[i]));
}

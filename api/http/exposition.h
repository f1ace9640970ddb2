/* Writes metrics in Prometheus's text format. Any thread. */
#pragma once

#include <stddef.h>

/* The text that is being written. A family's heading is written with its first sample. */
struct exposition {
    char *body; /* NULL once memory has run out */
    size_t size, capacity;
    const char *name, *help; /* of the present family; the name is without "psmgate_" */
    const char *type;        /* NULL once the heading is written */
};

/* Begins a family: a counter if its name ends in _total, else a gauge. Keeps the pointers. */
void metric_family(struct exposition *text, const char *name, const char *help);
/* Writes one series of it, unless the value is NAN. `labels` is `a="x",b="y"`, or "". */
void metric_sample(struct exposition *text, const char *labels, double value);
/* The same for a part of a histogram, whose name has a suffix. */
void metric_part(struct exposition *text, const char *suffix, const char *labels, double value);

struct labels {
    char text[1536];
};
/* Adds a label, whose value may be any bytes. It is left out if it does not fit. */
void label_add(struct labels *labels, const char *name, const char *value);

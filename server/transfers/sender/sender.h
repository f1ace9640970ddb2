/*
 * The sender's role: running attempts for drivers, as the source or as a relay. For the control
 * loop.
 *
 * A driver starts an attempt and follows it with one call, which it repeats as soon as it is
 * answered. The calls are also a lease: an attempt that nobody asks about is stopped.
 */
#pragma once

#include "server/transfers/destination/destination.h"

struct sender {
    const struct settings *settings;
    const struct destination *destination; /* this node's, whose data a relay passes on */
    struct outgoing *attempts;
};

void sender_start(struct sender *sender, const struct settings *settings,
                  struct destination *destination);
void sender_stop(struct sender *sender);
void sender_list(const struct sender *sender, struct passing *list);

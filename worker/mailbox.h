/* How other threads reach the progress thread: the server's messages, and waking it. */
#pragma once

#include "transport/registry.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    json_t *messages;
    atomic_bool has_mail;
    struct endpoint *endpoint; /* to wake; NULL unless it is open */
};

#define MAILBOX_EMPTY                                                                              \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER                      \
    }

/* Takes the message. */
void mailbox_post(struct mailbox *mailbox, json_t *message);
/* Waits for a message, and returns the oldest. */
json_t *mailbox_take(struct mailbox *mailbox);
void mailbox_set_endpoint(struct mailbox *mailbox, struct endpoint *endpoint);
/* A task that was stuck may call this after the endpoint has closed. */
void mailbox_wake(struct mailbox *mailbox);

/* A user's request, on its way from an HTTP thread to the control loop, which then owns it. */
#pragma once

#include "base/loop.h"
#include "server/transfers/driver/driver.h"

struct user_request {
    struct loop_task task;
    struct driver *driver;
    void (*serve)(struct user_request *request);
    void (*release)(struct user_request *request); /* frees what a larger struct adds; optional */
    struct actor actor;
    struct callback callback;
    double wait_until;
    char id[128];
    struct transfer_filter filter;
    bool changes_cut;
    struct awaited journal;
    struct user_request *prev, *next;
};

/* Any thread. Makes a zeroed block of `size` that starts with a request, or tells the callback. */
void *user_request_new(struct driver *driver, size_t size, struct asking asking);
void user_request_post(struct user_request *request, void (*serve)(struct user_request *request));
/* Each frees the request. The second answers with the transfer `id`, after its wait. */
void user_request_fail(struct user_request *request, const struct error *err);
void user_request_follow(struct user_request *request);

#include "worker/control.h"

#include "transport/output.h"
#include "transport/segments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static _Noreturn void leave(int status)
{
    segment_remove(getpid());
    _exit(status);
}

json_t *control_receive(void)
{
    static char text[LARGEST_MESSAGE];
    ssize_t size = TEMP_FAILURE_RETRY(recv(WORKER_SOCKET, text, sizeof text, 0));
    json_t *message = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    if (!message)
        leave(size > 0);
    return message;
}

void control_send(const char *op, json_t *message)
{
    json_object_set_new(message, "op", json_string(op));
    char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!text || TEMP_FAILURE_RETRY(send(WORKER_SOCKET, text, strlen(text), MSG_NOSIGNAL)) < 0)
        leave(EXIT_FAILURE);
    free(text);
}

void control_fail(const struct error *err)
{
    struct error explained = *err;
    output_explain(&explained);
    control_send("failed", json_pack("{so}", "error", error_to_json(&explained)));
    leave(EXIT_FAILURE);
}

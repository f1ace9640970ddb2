#include "server/control/control.h"

static struct loop *loop;

bool control_start(const struct settings *settings, struct error *err)
{
    (void)settings;
    loop = loop_start("control", err);
    return loop;
}

void control_stop(void)
{
    if (loop)
        loop_stop(loop);
}

void control_free(void)
{
    loop_free(loop);
}

struct loop *control_loop(void)
{
    return loop;
}

/* The perf hook: how often each operation is called, and how long it takes. */
#include "base/clock.h"
#include "transport/hooks/hook.h"

enum {
    BUCKETS = 24 /* below 1 us, below 2, below 4 and so on; the last has no bound */
};

struct tally {
    json_int_t calls, bytes, buckets[BUCKETS];
    double seconds;
};

struct perf {
    struct hook hook;
    struct tally connect, inject, send, receive, poll, wait;
};

static void record(struct tally *tally, double start, size_t bytes)
{
    double seconds = clock_now() - start;
    unsigned bucket = 0;
    while (bucket < BUCKETS - 1 && seconds * 1e6 >= 1u << bucket)
        bucket++;
    tally->buckets[bucket]++;
    tally->calls++;
    tally->bytes += (json_int_t)bytes;
    tally->seconds += seconds;
}

static bool timed_connect(struct endpoint *endpoint, const char *address, struct error *err)
{
    struct perf *perf = (struct perf *)endpoint;
    double start = clock_now();
    bool connected = perf->hook.inner->ops->connect(perf->hook.inner, address, err);
    record(&perf->connect, start, 0);
    return connected;
}

static enum transport_result timed_post(struct perf *perf, struct tally *tally,
                                        transport_post_fn *post, const struct message *message,
                                        struct error *err)
{
    double start = clock_now();
    enum transport_result result = post(perf->hook.inner, message, err);
    record(tally, start, result == TRANSPORT_DONE ? message->length : 0);
    return result;
}

static enum transport_result timed_inject(struct endpoint *endpoint, const struct message *message,
                                          struct error *err)
{
    struct perf *perf = (struct perf *)endpoint;
    return timed_post(perf, &perf->inject, perf->hook.inner->ops->inject, message, err);
}

static enum transport_result timed_send(struct endpoint *endpoint, const struct message *message,
                                        struct error *err)
{
    struct perf *perf = (struct perf *)endpoint;
    return timed_post(perf, &perf->send, perf->hook.inner->ops->send, message, err);
}

static enum transport_result timed_receive(struct endpoint *endpoint, const struct message *message,
                                           struct error *err)
{
    struct perf *perf = (struct perf *)endpoint;
    return timed_post(perf, &perf->receive, perf->hook.inner->ops->receive, message, err);
}

static int timed_poll(struct endpoint *endpoint, struct completion *completions, int most,
                      struct error *err)
{
    struct perf *perf = (struct perf *)endpoint;
    double start = clock_now();
    int count = perf->hook.inner->ops->poll(perf->hook.inner, completions, most, err);
    size_t arrived = 0;
    for (int i = 0; i < count; i++)
        arrived += completions[i].length;
    record(&perf->poll, start, arrived);
    return count;
}

static void timed_wait(struct endpoint *endpoint, double seconds)
{
    struct perf *perf = (struct perf *)endpoint;
    double start = clock_now();
    perf->hook.inner->ops->wait(perf->hook.inner, seconds);
    record(&perf->wait, start, 0);
}

static json_t *tally_json(const struct tally *tally)
{
    json_t *histogram = json_array();
    for (unsigned i = 0; i < BUCKETS; i++)
        if (tally->buckets[i])
            json_array_append_new(histogram,
                                  json_pack("{so? sI}", "below_us",
                                            i < BUCKETS - 1 ? json_integer(1u << i) : NULL, "count",
                                            tally->buckets[i]));
    return json_pack("{sI sI sf so}", "calls", tally->calls, "bytes", tally->bytes, "seconds",
                     tally->seconds, "histogram", histogram);
}

static json_t *describe(const struct hook *hook)
{
    const struct perf *perf = (const struct perf *)hook;
    return json_pack("{so so so so so so}", "connect", tally_json(&perf->connect), "inject",
                     tally_json(&perf->inject), "send", tally_json(&perf->send), "receive",
                     tally_json(&perf->receive), "poll", tally_json(&perf->poll), "wait",
                     tally_json(&perf->wait));
}

static void start(struct hook *hook, const struct settings *settings)
{
    (void)settings;
    hook->ops.connect = timed_connect;
    hook->ops.inject = timed_inject;
    hook->ops.send = timed_send;
    hook->ops.receive = timed_receive;
    hook->ops.poll = timed_poll;
    hook->ops.wait = timed_wait;
}

const struct hook_kind perf_hook = {"perf", sizeof(struct perf), start, describe};

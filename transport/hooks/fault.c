/* The fault hook: corrupts, drops and stalls bulk messages, by seeded chance. */
#include "transport/hooks/hook.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PENDING = TRANSPORT_CHANNELS * TRANSPORT_MOST_POSTED
};

struct fault {
    struct hook hook;
    const struct settings *settings;
    /* One sequence a direction, so that timing does not change which messages are struck. */
    unsigned short outgoing[3], incoming[3];
    struct message receives[MOST_PENDING]; /* a free one has no buffer */
    void *lost[MOST_PENDING];              /* contexts of dropped sends, to complete */
    size_t lost_count;
    json_int_t corrupted, dropped;
    bool stalled;
};

static bool strikes(unsigned short random[3], double chance, size_t length)
{
    return length > TRANSPORT_EAGER_SIZE && erand48(random) < chance;
}

static enum transport_result faulty_inject(struct endpoint *endpoint, const struct message *message,
                                           struct error *err)
{
    struct fault *fault = (struct fault *)endpoint;
    return fault->stalled ? TRANSPORT_DONE
                          : fault->hook.inner->ops->inject(fault->hook.inner, message, err);
}

static enum transport_result faulty_send(struct endpoint *endpoint, const struct message *message,
                                         struct error *err)
{
    struct fault *fault = (struct fault *)endpoint;
    unsigned short before[3];
    memcpy(before, fault->outgoing, sizeof before);
    fault->stalled |= strikes(fault->outgoing, fault->settings->fault_stall, message->length);
    if (fault->stalled)
        return TRANSPORT_DONE;
    if (strikes(fault->outgoing, fault->settings->fault_drop, message->length)) {
        fault->lost[fault->lost_count++] = message->context;
        fault->dropped++;
        return TRANSPORT_DONE;
    }
    enum transport_result result = fault->hook.inner->ops->send(fault->hook.inner, message, err);
    if (result == TRANSPORT_AGAIN) /* the next try is the same message, with the same luck */
        memcpy(fault->outgoing, before, sizeof before);
    return result;
}

/* A completion does not say where its bytes are, so each receive stands in for its context. */
static enum transport_result faulty_receive(struct endpoint *endpoint,
                                            const struct message *message, struct error *err)
{
    struct fault *fault = (struct fault *)endpoint;
    for (struct message *kept = fault->receives; kept < fault->receives + MOST_PENDING; kept++) {
        if (kept->buffer)
            continue;
        struct message passed = *message;
        passed.context = kept;
        enum transport_result result =
            fault->hook.inner->ops->receive(fault->hook.inner, &passed, err);
        if (result == TRANSPORT_DONE)
            *kept = *message;
        return result;
    }
    return TRANSPORT_AGAIN;
}

static void deliver(struct fault *fault, struct completion *done)
{
    if ((uintptr_t)done->context - (uintptr_t)fault->receives >= sizeof fault->receives)
        return;
    struct message *kept = done->context;
    if (strikes(fault->incoming, fault->settings->fault_corrupt, done->length)) {
        /* In the first half, which is payload: a frame's header comes last. */
        size_t bit = (size_t)nrand48(fault->incoming) % (done->length * 4);
        ((uint8_t *)kept->buffer)[bit / 8] ^= 1u << bit % 8;
        fault->corrupted++;
    }
    done->context = kept->context;
    kept->buffer = NULL;
}

static int faulty_poll(struct endpoint *endpoint, struct completion *completions, int most,
                       struct error *err)
{
    struct fault *fault = (struct fault *)endpoint;
    int count = fault->hook.inner->ops->poll(fault->hook.inner, completions, most, err);
    if (fault->stalled)
        return 0;
    for (int i = 0; i < count; i++)
        deliver(fault, &completions[i]);
    while (count >= 0 && count < most && fault->lost_count)
        completions[count++] = (struct completion){.context = fault->lost[--fault->lost_count]};
    return count;
}

static json_t *describe(const struct hook *hook)
{
    const struct fault *fault = (const struct fault *)hook;
    return json_pack("{sI sI sb}", "corrupted", fault->corrupted, "dropped", fault->dropped,
                     "stalled", fault->stalled);
}

static void start(struct hook *hook, const struct settings *settings)
{
    struct fault *fault = (struct fault *)hook;
    /* Spread first: the generator's early values are alike for small seeds. */
    uint64_t seed = ((uint64_t)settings->fault_seed + 1) * 0x9e3779b97f4a7c15;
    for (unsigned i = 0; i < 3; i++) {
        fault->outgoing[i] = (unsigned short)(seed >> (16 * i + 16));
        fault->incoming[i] = (unsigned short)(seed >> (16 * i + 8));
    }
    fault->settings = settings;
    hook->ops.inject = faulty_inject;
    hook->ops.send = faulty_send;
    hook->ops.receive = faulty_receive;
    hook->ops.poll = faulty_poll;
}

const struct hook_kind fault_hook = {"fault", sizeof(struct fault), start, describe};

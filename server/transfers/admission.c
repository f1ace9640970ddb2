#include "server/transfers/admission.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/journal/journal.h"
#include "server/lanes/streams.h"
#include "server/transfers/ledger.h"
#include "server/transfers/queue.h"
#include "server/transfers/run.h"

#include <stdlib.h>
#include <string.h>

/* An end that takes longer is not waited for: the transfer is accepted, and finds out later. */
#define LOOK_SECONDS 2.0

enum {
    SOURCE,
    DESTINATION
};

struct admission {
    uint64_t id; /* even; the call about the destination has id + 1 */
    json_t *args;
    struct callback callback;
    double wait_until;
    unsigned looking;
    bool same_node, counted;
    json_t *facts[2];
    struct error refusals[2];
    struct timer timer;
    UT_hash_handle hh;
};

static struct admission *admissions;
static size_t counted; /* those that have been promised a place in the queue */

static struct admission *find(uint64_t id)
{
    struct admission *admission;
    id &= ~1ULL;
    HASH_FIND(hh, admissions, &id, sizeof id, admission);
    return admission;
}

/* Answers with the transfer `record`, or else with the error. */
static void conclude(struct admission *admission, const json_t *record, const struct error *err)
{
    if (record)
        queue_await(text_at(record, "id"), admission->wait_until - clock_now(),
                    admission->callback);
    else
        callback_error(admission->callback, err);
    counted -= admission->counted;
    HASH_DELETE(hh, admissions, admission);
    timer_cancel(control_loop(), &admission->timer);
    json_decref(admission->args);
    json_decref(admission->facts[SOURCE]);
    json_decref(admission->facts[DESTINATION]);
    free(admission);
}

static void added(uint64_t id, json_t *result, const struct error *err)
{
    struct admission *admission = find(id);
    if (!admission)
        return;
    const json_t *record = json_object_get(result, "record");
    if (!err && !record) {
        record = json_object_get(admission->args, "record");
        queue_add(record, admission->facts[SOURCE], false);
    }
    conclude(admission, record, err);
}

static void decide(void *arg)
{
    struct admission *admission = arg;
    json_t *const *facts = admission->facts;
    struct error *refusal =
        &admission->refusals[admission->refusals[SOURCE].code ? SOURCE : DESTINATION];
    admission->looking = 0;
    timer_cancel(control_loop(), &admission->timer);
    if (!refusal->code && admission->same_node && facts[SOURCE] && facts[DESTINATION])
        order_apart(text_at(facts[SOURCE], "real"), text_at(facts[DESTINATION], "real"), refusal);
    if (refusal->code)
        conclude(admission, NULL, refusal);
    else
        journal_call(ledger_add, json_deep_copy(admission->args),
                     loop_callback(control_loop(), added, admission->id));
}

static void looked(uint64_t id, json_t *facts, const struct error *err)
{
    struct admission *admission = find(id);
    if (!admission || !admission->looking)
        return;
    admission->facts[id & 1] = json_incref(facts);
    if (err && !error_may_pass(err))
        admission->refusals[id & 1] = *err;
    if (!--admission->looking)
        decide(admission);
}

/* Of a broadcast, only a copy on the source's own node is looked at: the rest fail one by one. */
static void look(struct admission *admission, const json_t *record, const struct location *from,
                 const struct location *to)
{
    const json_t *destinations = json_object_get(record, "destinations"), *entry;
    const char *source = from->nodes.items[0], *destination = NULL;
    size_t index, count = json_array_size(destinations);
    json_array_foreach(destinations, index, entry) {
        if (count == 1 || !strcmp(text_at(entry, "node"), source))
            destination = text_at(entry, "node");
    }
    admission->same_node = destination && !strcmp(destination, source);
    admission->looking = destination ? 2 : 1;
    if (destination)
        ask_about(to, destination, true, false, LOOK_SECONDS,
                  loop_callback(control_loop(), looked, admission->id + DESTINATION));
    ask_about(from, source, false, count > 1, LOOK_SECONDS,
              loop_callback(control_loop(), looked, admission->id + SOURCE));
    timer_set(control_loop(), &admission->timer, LOOK_SECONDS, decide, admission);
}

static void examine(struct admission *admission)
{
    struct error err;
    struct location from = {0}, to = {0};
    json_t *record = order_accept(json_object_get(admission->args, "request"), &err);
    if (record && (!json_object_set_new(admission->args, "record", record) || fail_memory(&err)) &&
        queue_has_room(counted + 1, &err) && location_parse(record, "source", &from, &err) &&
        location_parse(record, "destination", &to, &err)) {
        admission->counted = true;
        counted++;
        look(admission, record, &from, &to);
    } else {
        conclude(admission, NULL, &err);
    }
    strings_free(&from.nodes);
    strings_free(&to.nodes);
}

static void key_sought(uint64_t id, json_t *result, const struct error *err)
{
    struct admission *admission = find(id);
    const json_t *record = json_object_get(result, "record");
    if (admission && (err || record))
        conclude(admission, record, err);
    else if (admission)
        examine(admission);
}

void admit(json_t *args, struct callback callback)
{
    static uint64_t last_id;
    struct admission *admission = calloc(1, sizeof *admission);
    if (!admission) {
        callback_ok(callback, NULL);
        return;
    }
    *admission = (struct admission){.id = last_id += 2,
                                    .args = json_incref(args),
                                    .callback = callback,
                                    .wait_until = clock_now() + number_at(args, "wait")};
    HASH_ADD(hh, admissions, id, sizeof admission->id, admission);
    if (json_object_get(args, "key"))
        journal_call(ledger_find_key, json_deep_copy(args),
                     loop_callback(control_loop(), key_sought, admission->id));
    else
        examine(admission);
}

void admissions_stop(void)
{
    while (admissions)
        conclude(admissions, NULL,
                 &(struct error){STATUS_STOPPING,
                                 "the gateway is stopping, and may or may not have "
                                 "kept the transfer: see its list after the restart"});
}

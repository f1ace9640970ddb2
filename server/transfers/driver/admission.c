/* From a request to a queued transfer: its idempotency key, a look at both ends, the journal. */
#include "base/clock.h"
#include "server/control/control.h"
#include "server/transfers/driver/queue.h"
#include "server/transfers/driver/requests.h"
#include "server/transfers/driver/run.h"
#include "server/transfers/driver/spec.h"
#include "server/transfers/driver/store.h"

#include <inttypes.h>
#include <string.h>

/* An end that takes longer is not waited for: the transfer is accepted, and finds out later. */
#define LOOK_SECONDS 2.0
enum {
    LARGEST_QUICK_FILE = 1 << 20
};

struct admission {
    struct user_request request;
    char key[NAME_SIZE + 256]; /* an ordinary user's starts with the name, and a newline */
    json_t *body; /* as it was sent, since the journal compares that when a key is used again */
    struct transfer transfer;
    struct locations locations;
    bool promised, looks_at_destination, quick;
    struct first_looks looks;
    struct timer timer;
};

static void release(struct user_request *request)
{
    struct admission *admission = (struct admission *)request;
    if (admission->promised) {
        request->driver->promised--;
        timer_cancel(control_loop(), &admission->timer);
        look_clear(&admission->looks.source);
        look_clear(&admission->looks.destination);
    }
    transfer_clear(&admission->transfer);
    json_decref(admission->body);
}

/* Ends the admission if the journal failed, or gave the id of a transfer that has the key. */
static bool ends_here(struct admission *admission, const json_t *id, const struct error *err)
{
    if (err) {
        user_request_fail(&admission->request, err);
    } else if (json_is_string(id)) {
        COPY_TEXT(admission->request.id, json_string_value(id));
        user_request_follow(&admission->request);
    }
    return err || json_is_string(id);
}

static void added(void *arg, json_t *id, const struct error *err)
{
    struct admission *admission = arg;
    struct user_request *request = &admission->request;
    if (ends_here(admission, id, err))
        return;
    snprintf(request->id, sizeof request->id, "%016" PRIx64, admission->transfer.id);
    queue_add(request->driver, &admission->transfer, &admission->looks,
              admission->quick ? NEW_UNSYNCED : NEW);
    user_request_follow(request);
}

/* A running transfer waits for an export to be mounted again, but a new one is told at once. */
static bool look_refuses(const struct look *look, struct error *err)
{
    *err = look->err;
    return err->code && (!error_may_pass(err) || err->code == STATUS_NOT_MOUNTED);
}

static bool ends_are_sound(const struct admission *admission, struct error *err)
{
    const struct look *source = &admission->looks.source,
                      *destination = &admission->looks.destination;
    bool same;
    if (look_refuses(source, err) || look_refuses(destination, err))
        return false;
    if (source->facts && !source->facts->folder &&
        (admission->transfer.files_listed || admission->transfer.spec.options.delete))
        return fail(err, STATUS_WRONG_TYPE,
                    "with 'files' or 'delete', the source must be a folder");
    return !source->facts || !destination->facts ||
           ends_apart(source, destination, admission->locations.broadcast, &same, err);
}

/* Such a copy mostly ends before its reply is due, so one sync serves its start and its end. */
static bool is_quick(const struct admission *admission)
{
    const struct facts *source = admission->looks.source.facts;
    return source && !source->folder && source->size <= LARGEST_QUICK_FILE &&
           admission->request.wait_until > clock_now();
}

static void decide(void *arg)
{
    struct admission *admission = arg;
    struct error err;
    timer_cancel(control_loop(), &admission->timer);
    await_cancel(&admission->looks.source.reply);
    await_cancel(&admission->looks.destination.reply);
    admission->quick = is_quick(admission);
    if (ends_are_sound(admission, &err))
        store_add(&admission->transfer, admission->key, admission->body, !admission->quick,
                  loop_await(control_loop(), &admission->request.journal, added, admission));
    else
        user_request_fail(&admission->request, &err);
}

static void looked(void *arg);

/* Of a broadcast, only a copy on the source's own node is looked at: the rest fail one by one. */
static void look_at_destination(struct admission *admission)
{
    const struct transfer *transfer = &admission->transfer;
    struct first_looks *looks = &admission->looks;
    struct locations one;
    admission->looks_at_destination = true;
    for (size_t i = 0; i < transfer->destinations.count; i++) {
        const char *node = transfer->destinations.items[i].node;
        bool wanted = transfer->destinations.count == 1 || (admission->locations.gathers && !i) ||
                      !strcmp(node, admission->locations.source_node);
        if (wanted && locations_for(&admission->locations, node, looks->source.facts, &one,
                                    &looks->destination.err))
            look_start(&looks->destination, transfer, &one, LOOK_NEW_DESTINATION, LOOK_SECONDS,
                       looked, admission);
    }
}

static void looked(void *arg)
{
    struct admission *admission = arg;
    struct first_looks *looks = &admission->looks;
    if (!admission->looks_at_destination && looks->source.facts)
        look_at_destination(admission);
    if (!looks->source.reply.fn && !looks->destination.reply.fn)
        decide(admission);
}

/* A gather's sources, too, fail one by one. */
static void look_at_ends(struct admission *admission)
{
    const struct locations *locations = &admission->locations;
    timer_set(control_loop(), &admission->timer, LOOK_SECONDS, decide, admission);
    if (!locations->into_folder || !*locations->source_node)
        look_at_destination(admission);
    if (*locations->source_node)
        look_start(&admission->looks.source, &admission->transfer, locations, LOOK_SOURCE,
                   LOOK_SECONDS, looked, admission);
    else if (!admission->looks.destination.reply.fn)
        decide(admission);
}

static void examine(struct admission *admission)
{
    struct error err;
    struct transfer *transfer = &admission->transfer;
    if (!spec_is_sound(&transfer->spec, transfer->created_at, &err) ||
        !locations_accept(transfer, &admission->locations, &err) ||
        !job_goes_on(&transfer->spec.actor, &err) ||
        !queue_has_room(admission->request.driver, &transfer->spec.actor, &err)) {
        user_request_fail(&admission->request, &err);
        return;
    }
    admission->promised = true;
    admission->request.driver->promised++;
    look_at_ends(admission);
}

static void key_sought(void *admission, json_t *id, const struct error *err)
{
    if (!ends_here(admission, id, err))
        examine(admission);
}

static void admit(struct user_request *request)
{
    struct admission *admission = (struct admission *)request;
    if (*admission->key)
        store_find_key(admission->key, admission->body,
                       loop_await(control_loop(), &request->journal, key_sought, admission));
    else
        examine(admission);
}

void driver_submit(struct driver *driver, json_t *body, const char *key, struct asking asking)
{
    struct error err;
    struct admission *admission = user_request_new(driver, sizeof *admission, asking);
    if (!admission) {
        json_decref(body);
        return;
    }
    admission->request.release = release;
    admission->body = body;
    const char *viewer = actor_sees(&asking.actor);
    if (key)
        snprintf(admission->key, sizeof admission->key, "%s%s%s", viewer, *viewer ? "\n" : "", key);
    codec_init(&transfer_codec, &admission->transfer);
    admission->transfer.id = random_u64() | 1;
    admission->transfer.created_at = clock_wall();
    struct spec *spec = &admission->transfer.spec;
    if (!spec_read(body, &admission->transfer, &err)) {
        user_request_fail(&admission->request, &err);
        return;
    }
    COPY_TEXT(asking.actor.job, spec->actor.job);
    spec->actor = asking.actor;
    user_request_post(&admission->request, admit);
}

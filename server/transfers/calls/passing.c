#include "server/transfers/calls/passing.h"

#include <string.h>

// clang-format off
static CODEC(passage,
             FIELD_AS(ID, passage, transfer),
             FIELD(passage, kind, .choices = KIND_CHOICES),
             FIELD(passage, role, .choices = "sends|relays|receives|removes"),
             FIELD(passage, driver),
             FIELD(passage, user),
             FIELD(passage, peer),
             FIELD(passage, location));

CODEC(passing, FIELD_AS(LIST, passing, attempts, .codec = &passage_codec));
// clang-format on

void passing_add(struct passing *list, const struct attempt_plan *plan, enum passing_role role,
                 const char *peer, const char *export, const char *path)
{
    char location[NAME_SIZE + PATH_MAX];
    bool visible = !*list->viewer || !strcmp(list->viewer, plan->actor.user);
    struct passage *passage = visible ? LIST_APPEND(list->attempts) : NULL;
    if (!passage)
        return;
    *passage = (struct passage){plan->id ? plan->id : plan->transfer, .kind = plan->options.kind,
                                .role = role};
    snprintf(location, sizeof location, "%s/%s", export, path);
    string_set(&passage->driver, plan->driver);
    string_set(&passage->user, plan->actor.user);
    string_set(&passage->peer, role == PASSING_REMOVES ? "" : peer);
    string_set(&passage->location, location);
}

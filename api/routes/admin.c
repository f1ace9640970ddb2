/* Routes about the settings in force. */
#include "api/routes/api.h"
#include "api/routes/routes.h"

#include <pthread.h>

static void (*reload)(struct callback callback);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *shown;

void admin_on_reload(void (*fn)(struct callback callback))
{
    reload = fn;
}

void api_show_settings(const struct settings *settings)
{
    json_t *described = settings ? settings_describe(settings) : NULL;
    pthread_mutex_lock(&lock);
    json_decref(shown);
    shown = described;
    pthread_mutex_unlock(&lock);
}

static void get_config(struct request *request)
{
    pthread_mutex_lock(&lock);
    json_t *settings = json_deep_copy(shown);
    pthread_mutex_unlock(&lock);
    reply_page(request, "settings", settings);
}

static void post_reload(struct request *request)
{
    reload(reply_callback(request));
}

const struct route admin_routes[] = {
    {"GET", "/v1/config", ACCESS_STATUS, .handle = get_config, .query = "limit|cursor"},
    {"POST", "/v1/reload", ACCESS_WRITE, .handle = post_reload},
    {0},
};

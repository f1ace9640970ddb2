/* The dashboard's static files. */
#include "api/routes/routes.h"
#include "web/files.h"

/* Trusted Types with no policy: no string can become markup or script, whatever the page does. */
static const char CONTENT_POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static void reply_file(struct request *request, const char *name)
{
    const struct web_file *file = web_find(name);
    if (!file) {
        reply_fail(request, STATUS_NOT_FOUND, "the dashboard has no file '%.200s'", name);
        return;
    }
    reply_header(request, "Content-Security-Policy", CONTENT_POLICY);
    reply_header(request, "Referrer-Policy", "no-referrer");
    reply_header(request, "Cache-Control", "no-cache");
    reply_response(
        request, MHD_HTTP_OK, web_media_type(file),
        MHD_create_response_from_buffer(*file->size, (void *)file->bytes, MHD_RESPMEM_PERSISTENT));
}

static void get_page(struct request *request)
{
    reply_file(request, "index.html");
}

static void get_asset(struct request *request)
{
    reply_file(request, request_param(request, 0));
}

const struct route web_routes[] = {
    {"GET", "/", ACCESS_OPEN, .handle = get_page},
    {"GET", "/assets/{file...}", ACCESS_OPEN, .handle = get_asset},
    {0},
};

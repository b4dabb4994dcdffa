#include "key_feed.h"

#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/digest.h"
#include "hutch/core/identity.h"

#include <string.h>

enum {
    DEFAULT_REFRESH_S = 600,
    FETCH_TIMEOUT_MS = 10000,
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 30000,
    DEMAND_GAP_MS = 10000, /* Between fetches that tokens cause. */
    DOUBT_LIFE_MS = 60000,
    MAX_DOUBTS = 64,
};

/* An unknown key id. It is wrong only once a fetch that began after we met it has not brought it.
 */
struct doubt {
    struct digest id;
    uint64_t settling_fetch; /* The number of the first such fetch. */
    uint64_t until_ms;
};

struct key_feed {
    struct http_client *client;
    void (*on_keys)(void *context);
    void *context;
    json_t *provider;
    struct jwks keys;
    uv_timer_t timer;
    struct http_call *call;
    struct buffer body;
    uint64_t latest_fetch; /* They are numbered from 1. */
    uint64_t good_fetch;
    uint64_t retry_ms; /* 0 unless the latest fetch failed. */
    bool demanded;     /* A token waits for a fetch that has not begun. */
    uint64_t next_demand_ms;
    struct doubt doubts[MAX_DOUBTS];
    size_t doubt_count;
};

static void on_due(uv_timer_t *timer);

static void schedule(struct key_feed *feed, uint64_t wait_ms)
{
    uint64_t now_ms = uv_now(feed->timer.loop);
    if (feed->demanded)
        wait_ms =
            number_min(wait_ms, feed->next_demand_ms - number_min(now_ms, feed->next_demand_ms));
    (void)uv_timer_start(&feed->timer, on_due, wait_ms, 0);
}

static uint64_t refresh_ms(const struct key_feed *feed)
{
    return (uint64_t)fields_integer(feed->provider, "refresh_s", DEFAULT_REFRESH_S) * 1000;
}

static void note_failure(struct key_feed *feed, const struct error *err)
{
    log_write(feed->retry_ms ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
              "cannot get the keys of the identity provider %s from %s: %s",
              fields_string(feed->provider, "name", ""),
              fields_string(feed->provider, "jwks_url", ""), err->message);
    feed->retry_ms =
        feed->retry_ms ? number_min(2 * feed->retry_ms, LAST_RETRY_MS) : FIRST_RETRY_MS;
    schedule(feed, number_min(feed->retry_ms, refresh_ms(feed)));
}

static int take_keys(struct key_feed *feed, unsigned status, const struct buffer *body,
                     struct error *err)
{
    if (status != 200)
        return error_refuse(err, ERROR_BAD_GATEWAY, "it answered with the status %u", status);
    struct jwks keys;
    int rc = jwks_parse(buffer_text(body), body->size, false, &keys, err);
    if (rc < 0)
        return rc;
    log_write(feed->retry_ms || !feed->good_fetch ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG,
              "got the keys of the identity provider %s: %zu can be used",
              fields_string(feed->provider, "name", ""), keys.count);
    jwks_free(&feed->keys);
    feed->keys = keys;
    feed->good_fetch = feed->latest_fetch;
    feed->retry_ms = 0;
    feed->on_keys(feed->context);
    return 0;
}

static int on_data(void *context, const char *data, size_t size, struct error *err)
{
    (void)err;
    struct key_feed *feed = context;
    buffer_append(&feed->body, data, size);
    return 0;
}

static void on_done(void *context, unsigned status, const struct error *err)
{
    struct key_feed *feed = context;
    auto_buffer struct buffer body = buffer_take(&feed->body);
    struct error failure;
    feed->call = NULL;
    if (!err && take_keys(feed, status, &body, &failure) < 0)
        err = &failure;
    if (err)
        note_failure(feed, err);
    else
        schedule(feed, refresh_ms(feed));
}

static void on_due(uv_timer_t *timer)
{
    static const struct http_call_events events = {on_data, on_done};
    struct key_feed *feed = timer->data;
    const struct http_call_options options = {fields_string(feed->provider, "jwks_url", ""),
                                              fields_string(feed->provider, "ca_pem", NULL),
                                              IDENTITY_MAX_JWKS_BYTES, FETCH_TIMEOUT_MS};
    if (feed->demanded)
        feed->next_demand_ms = uv_now(timer->loop) + DEMAND_GAP_MS;
    feed->demanded = false;
    feed->latest_fetch++;
    struct error err;
    if (http_call_start(feed->client, &options, &events, feed, &feed->call, &err) < 0)
        note_failure(feed, &err);
}

struct key_feed *key_feed_open(uv_loop_t *loop, struct http_client *client,
                               void (*on_keys)(void *context), void *context)
{
    struct key_feed *feed = memory_alloc(sizeof(*feed));
    feed->client = client;
    feed->on_keys = on_keys;
    feed->context = context;
    (void)uv_timer_init(loop, &feed->timer);
    feed->timer.data = feed;
    uv_unref((uv_handle_t *)&feed->timer);
    return feed;
}

static void let_go(struct key_feed *feed)
{
    http_call_close(take_ptr(&feed->call));
    buffer_free(&feed->body);
    json_decref(take_ptr(&feed->provider));
}

void key_feed_follow(struct key_feed *feed, json_t *provider)
{
    let_go(feed);
    feed->provider = json_incref(provider);
    feed->retry_ms = 0;
    schedule(feed, 0);
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void key_feed_close(struct key_feed *feed)
{
    if (!feed)
        return;
    let_go(feed);
    jwks_free(&feed->keys);
    uv_close((uv_handle_t *)&feed->timer, on_closed);
}

const struct jwks *key_feed_keys(const struct key_feed *feed)
{
    return feed->good_fetch ? &feed->keys : NULL;
}

/* The oldest doubt makes way, so a flood of ids costs no memory, and only turns 401 into 503. */
static const struct doubt *doubt_about(struct key_feed *feed, const char *id)
{
    struct digest digest = digest_of(id, strlen(id));
    uint64_t now_ms = uv_now(feed->timer.loop);
    for (size_t i = 0; i < MAX_DOUBTS; i++)
        if (now_ms < feed->doubts[i].until_ms && digest_equal(&feed->doubts[i].id, &digest))
            return &feed->doubts[i];
    struct doubt *doubt = &feed->doubts[feed->doubt_count++ % MAX_DOUBTS];
    *doubt = (struct doubt){digest, feed->latest_fetch + 1, now_ms + DOUBT_LIFE_MS};
    return doubt;
}

int key_feed_verify(struct key_feed *feed, const struct jwt *token, const char **mark,
                    struct error *err)
{
    const struct doubt *doubt =
        jwks_knows(&feed->keys, token) ? NULL : doubt_about(feed, jwt_string(token->header, "kid"));
    if (!doubt || doubt->settling_fetch <= feed->good_fetch)
        return jwks_verify(&feed->keys, token, mark, err);
    if (!feed->demanded && doubt->settling_fetch > feed->latest_fetch) {
        feed->demanded = true;
        if (!feed->call)
            schedule(feed, uv_timer_get_due_in(&feed->timer));
    }
    return error_hint(err,
                      error_refuse(err, ERROR_UNAVAILABLE, "the token cannot be checked yet: %s",
                                   feed->retry_ms ? "its issuer's keys cannot be fetched"
                                                  : "its issuer's keys are being fetched"),
                      "Try again in a moment.");
}

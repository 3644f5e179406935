#include "output/http/oauth2.h"

#include <cJSON.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "config/file.h"
#include "output/http/request.h"
#include "output/http_client/transfer.h"

enum {
    MAX_REPLY_BYTES = 256 * 1024,
    MAX_TOKEN_BYTES = 32 * 1024,
    ASSUMED_LIFETIME_S = 3600,
    MAX_LIFETIME_S = 30 * 24 * 3600,
    MAX_RENEWAL_LEAD_MS = 5 * 60 * 1000,
    RENEWAL_RETRY_MS = 5000,
    /* Providers ration tokens, and a 401 that a new token did not cure has another cause. */
    FIRST_REPLACEMENT_WAIT_MS = 1000,
    MAX_REPLACEMENT_WAIT_MS = 3600 * 1000,
};

struct oauth2 {
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct transfer *transfer; /* NULL while disconnected */
    oauth2_done_fn *done;
    void *context;

    /*
     * Servers take the client's secret either in the form or as Basic auth, and many in just one
     * of the two. When one way is refused the other is tried; the last to work is tried first.
     */
    bool use_basic;
    bool tried_both;

    bool fetching;
    uint64_t asked_at_ms;
    struct headers headers;
    struct buf form;

    struct buf text;
    struct access_token token;
    uint64_t renew_at_ms, expires_at_ms;
    uint64_t replaced_at_ms, replacement_wait_ms; /* about tokens that the destination refused */
};

static void on_response(void *context, const struct response *response);

static char *form_encoded(const char *text)
{
    return mem_must(curl_easy_escape(NULL, text, 0));
}

static void add_field(struct buf *form, const char *name, const char *value)
{
    char *encoded_name = form_encoded(name);
    char *encoded_value = form_encoded(value);
    buf_printf(form, "%s%s=%s", form->size ? "&" : "", encoded_name, encoded_value);
    curl_free(encoded_value);
    curl_free(encoded_name);
}

static bool has_field(const struct auth_config *auth, const char *name)
{
    for (size_t i = 0; i < auth->form_count; i++)
        if (strcmp(auth->form[i].name, name) == 0)
            return true;
    return false;
}

static void write_form(const struct auth_config *auth, bool with_client, struct buf *form)
{
    form->size = 0;
    if (!has_field(auth, "grant_type"))
        add_field(form, "grant_type", "client_credentials");
    if (with_client) {
        add_field(form, "client_id", auth->client_id);
        add_field(form, "client_secret", auth->client_secret.exposed);
    }
    if (auth->scope[0])
        add_field(form, "scope", auth->scope);
    if (auth->audience[0])
        add_field(form, "audience", auth->audience);
    for (size_t i = 0; i < auth->form_count; i++)
        add_field(form, auth->form[i].name, auth->form[i].value.exposed);
}

static void write_headers(const struct auth_config *auth, bool with_client, struct headers *headers)
{
    headers_clear(headers);
    headers_add(headers, "Content-Type", "application/x-www-form-urlencoded");
    headers_add(headers, "Accept", "application/json");
    request_add_identity(headers);
    if (!with_client)
        return;
    char *id = form_encoded(auth->client_id);
    char *secret = form_encoded(auth->client_secret.exposed);
    headers_add_basic(headers, id, secret);
    curl_free(secret);
    curl_free(id);
}

static void ask(struct oauth2 *oauth2)
{
    const struct auth_config *auth = &oauth2->stream->auth;
    write_headers(auth, oauth2->use_basic, &oauth2->headers);
    write_form(auth, !oauth2->use_basic, &oauth2->form);
    oauth2->fetching = true;
    oauth2->asked_at_ms = uv_now(oauth2->loop);
    struct post post = {.url = auth->token_url.exposed,
                        .headers = &oauth2->headers,
                        .body = buf_bytes(&oauth2->form),
                        .max_reply_bytes = MAX_REPLY_BYTES,
                        .keep_if_ok = MAX_REPLY_BYTES,
                        .keep_if_not = MAX_REPLY_BYTES};
    transfer_start(oauth2->transfer, post, on_response, oauth2);
}

static const char *text_member(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
    return text ? text : "";
}

static bool fits_header(const char *token)
{
    size_t size = 0;
    while (token[size] > ' ' && token[size] <= '~')
        size++;
    return token[size] == '\0' && size <= MAX_TOKEN_BYTES;
}

/* Some servers write the number as a string, and some leave it out. */
static uint64_t lifetime_ms(const cJSON *reply)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(reply, "expires_in");
    double seconds = cJSON_IsNumber(member) ? member->valuedouble
                                            : strtod(text_member(reply, "expires_in"), NULL);
    if (!(seconds > 0))
        seconds = ASSUMED_LIFETIME_S;
    return (uint64_t)((seconds < MAX_LIFETIME_S ? seconds : MAX_LIFETIME_S) * 1000);
}

static void keep_token(struct oauth2 *oauth2, const char *token, uint64_t lifetime)
{
    oauth2->text.size = 0;
    buf_add_text(&oauth2->text, token);
    oauth2->token.secret.exposed = buf_text(&oauth2->text);
    oauth2->token.serial++;
    uint64_t lead = lifetime / 2 < MAX_RENEWAL_LEAD_MS ? lifetime / 2 : MAX_RENEWAL_LEAD_MS;
    oauth2->renew_at_ms = oauth2->asked_at_ms + lifetime - lead;
    /* A token must not run out between here and the destination. */
    oauth2->expires_at_ms = oauth2->asked_at_ms + lifetime - lead / 10;
}

/* Only the standard codes are repeated: a server's own words may echo the secret. */
static bool explain_refusal(int status, const char *code, struct error *reason)
{
    static const struct {
        const char *code, *advice;
    } known[] = {
        {"invalid_client", "check client_id and client_secret"},
        {"invalid_scope", "check scope"},
        {"invalid_request", "check token_url and scope"},
        {"invalid_target", "check audience, or resource in form"},
        {"access_denied", "check audience, and that this client may use it"},
        {"invalid_grant", "check client_id and client_secret"},
        {"unauthorized_client", "allow this client the client credentials grant"},
        {"unsupported_grant_type", "the server must offer the client credentials grant"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(code, known[i].code) == 0)
            return error_set(reason, "token_url answered HTTP %d, %s; %s", status, known[i].code,
                             known[i].advice);
    return error_set(reason, "token_url answered HTTP %d", status);
}

static bool read_reply(struct oauth2 *oauth2, const struct response *response, const cJSON *reply,
                       struct error *reason)
{
    int status = response->reply.status;
    if (status != 0 && status / 100 != 2)
        return explain_refusal(status, text_member(reply, "error"), reason);
    if (response->failure)
        return error_set(reason, "%s", response->failure);
    const char *token = text_member(reply, "access_token");
    if (!token[0])
        return error_set(reason, "token_url answered HTTP %d without an access_token", status);
    if (!fits_header(token))
        return error_set(reason, "token_url gave an access_token that no header can carry");
    keep_token(oauth2, token, lifetime_ms(reply));
    return true;
}

static bool refuses_client(int status, const cJSON *reply)
{
    const char *code = text_member(reply, "error");
    return status == 401 || (status == 400 && (strcmp(code, "invalid_client") == 0 ||
                                               strcmp(code, "invalid_request") == 0));
}

static void on_response(void *context, const struct response *response)
{
    struct oauth2 *oauth2 = context;
    struct token_failure failure = {
        .verdict = {.kind = response->not_sent ? VERDICT_NOT_SENT : VERDICT_FAILED,
                    .retry_after_ms = response->retry_after_ms},
        .refusal = response->reply.status / 100 == 2 ? (struct reply){0} : response->reply,
    };
    struct error *reason = &failure.verdict.reason;
    cJSON *reply = cJSON_ParseWithLength(response->reply.body.data, response->reply.body.size);
    bool granted = read_reply(oauth2, response, reply, reason);
    bool refused = refuses_client(response->reply.status, reply);
    cJSON_Delete(reply);

    if (refused)
        oauth2->use_basic = !oauth2->use_basic;
    oauth2->tried_both = refused && !oauth2->tried_both;
    if (oauth2->tried_both) {
        ask(oauth2);
        return;
    }
    oauth2->fetching = false;
    if (granted) {
        oauth2->done(oauth2->context, &oauth2->token, NULL);
        return;
    }
    if (!response->not_sent)
        error_prefix(reason, "OAuth2 token");
    uint64_t now_ms = uv_now(oauth2->loop);
    oauth2->renew_at_ms = now_ms + RENEWAL_RETRY_MS;
    if (now_ms < oauth2->expires_at_ms)
        log_repeated(LOG_LEVEL_WARN, oauth2->stream->name, "%s; the old token serves for now",
                     reason->text);
    oauth2->done(oauth2->context, NULL, &failure);
}

struct oauth2 *oauth2_new(uv_loop_t *loop, const struct stream_config *stream, oauth2_done_fn *done,
                          void *context)
{
    struct oauth2 *oauth2 = mem_alloc(1, sizeof *oauth2);
    oauth2->loop = loop;
    oauth2->stream = stream;
    oauth2->done = done;
    oauth2->context = context;
    return oauth2;
}

void oauth2_disconnect(struct oauth2 *oauth2)
{
    if (!oauth2 || !oauth2->transfer)
        return;
    transfer_free(oauth2->transfer);
    oauth2->transfer = NULL;
    oauth2->fetching = oauth2->tried_both = false;
    headers_free(&oauth2->headers);
    file_discard(&oauth2->form);
}

void oauth2_free(struct oauth2 *oauth2)
{
    if (!oauth2)
        return;
    oauth2_disconnect(oauth2);
    file_discard(&oauth2->text);
    free(oauth2);
}

const struct access_token *oauth2_token(struct oauth2 *oauth2, struct curl_pool *pool)
{
    uint64_t now_ms = uv_now(oauth2->loop);
    bool good = now_ms < oauth2->expires_at_ms;
    if (!oauth2->fetching && (!good || now_ms >= oauth2->renew_at_ms)) {
        /* A destination with a private authority often has a public identity provider. */
        struct transfer_options options = {.http = &oauth2->stream->http, .trust_system_too = true};
        if (!oauth2->transfer)
            oauth2->transfer = transfer_new(pool, options);
        ask(oauth2);
    }
    return good ? &oauth2->token : NULL;
}

struct bytes oauth2_last_token(const struct oauth2 *oauth2)
{
    return buf_bytes(&oauth2->text);
}

bool oauth2_refused(struct oauth2 *oauth2, uint64_t serial)
{
    uint64_t now_ms = uv_now(oauth2->loop);
    if (serial != oauth2->token.serial || now_ms >= oauth2->expires_at_ms)
        return true;
    uint64_t wait_ms = oauth2->replacement_wait_ms;
    if (now_ms < oauth2->replaced_at_ms + wait_ms)
        return false;
    wait_ms = wait_ms ? 2 * wait_ms : FIRST_REPLACEMENT_WAIT_MS;
    oauth2->replacement_wait_ms =
        wait_ms < MAX_REPLACEMENT_WAIT_MS ? wait_ms : MAX_REPLACEMENT_WAIT_MS;
    oauth2->replaced_at_ms = now_ms;
    oauth2->expires_at_ms = 0;
    return true;
}

void oauth2_accepted(struct oauth2 *oauth2)
{
    oauth2->replacement_wait_ms = 0;
}

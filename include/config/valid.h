/*
 * What a single text may be: the `check` functions of the table of keys. A message continues a
 * sentence that begins with the key's name, and never shows the text, which may be secret.
 */
#pragma once

#include "base/key.h"

bool valid_stream_name(const char *text, struct error *error);
bool valid_schema(const char *text, struct error *error);
bool valid_listen(const char *text, struct error *error);
bool valid_url(const char *text, struct error *error);
bool valid_proxy(const char *text, struct error *error);
bool valid_network(const char *text, struct error *error);
bool valid_secret_key(const char *text, struct error *error);
bool valid_header_name(const char *text, struct error *error);
bool valid_line(const char *text, struct error *error);
bool valid_token(const char *text, struct error *error);
bool valid_username(const char *text, struct error *error);
bool valid_absolute_path(const char *text, struct error *error);

/* Printable ASCII without a space. */
bool valid_word(const char *text, struct error *error);
extern const struct row_rule valid_word_rule;

/* For a valid URL. It is exposed if it is plain HTTP to another machine. */
bool url_is_exposed(const char *url);
bool url_has_login(const char *url);

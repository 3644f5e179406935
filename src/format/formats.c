#include "format/formats.h"

extern const struct format format_ndjson;
extern const struct format format_json;
extern const struct format format_webhook;
extern const struct format format_cloudevents;
extern const struct format format_splunk_hec;
extern const struct format format_elasticsearch;
extern const struct format format_gelf;
extern const struct format format_cef;
extern const struct format format_leef;
extern const struct format format_ocsf;
extern const struct format format_otlp;

const struct format *const formats[] = {
    &format_ndjson,     &format_json,          &format_webhook, &format_cloudevents,
    &format_splunk_hec, &format_elasticsearch, &format_gelf,    &format_cef,
    &format_leef,       &format_ocsf,          &format_otlp,    NULL,
};

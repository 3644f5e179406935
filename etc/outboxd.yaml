# Edit the two `url` lines, then: outboxd check, outboxd migrate, outboxd run.
# The keys are explained in docs/configuration.md, and by `man outboxd.yaml`.

database:
  # The application's database, as psql would take it. PG* variables and ~/.pgpass apply.
  url: postgresql:///shop

streams:
  # A stream is one destination, with a queue of its own. Add as many as you need.
  audit:
    # Or https://, syslog+tls://, relp+tls://, kafka://, nats://, s3:// or file:///.
    url: http://127.0.0.1:8080/ingest
    # Or json, webhook, cloudevents, splunk_hec, elasticsearch, gelf, cef, leef, ocsf, otlp.
    format: ndjson

    # A secret can be ${AN_ENVIRONMENT_VARIABLE}, ${file:PATH} or ${credential:NAME}.
    #auth:
    #  type: bearer
    #  token: ${file:audit.token}

    # Without a filter the stream gets every event.
    #filter:
    #  allow: ["user.*", "order.*"]
    #  deny: ["*.viewed"]
    #  match: {payload.amount: {gte: 1000}}

    # Fields that must not be sent as they are: mask, hash or drop.
    #redact:
    #  source_ip: mask
    #  payload.**.password: drop

# Destinations that the application stores as rows, each for one customer: see docs/webhooks.md.
#endpoints:
#  types:
#    webhook:
#      format: webhook
#      auth: {type: standard_webhooks}

# Serves /metrics, /healthz, /readyz and /status.
#admin:
#  listen: 127.0.0.1:9464

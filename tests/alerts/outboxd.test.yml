# `promtool test rules`: each alert fires for its trouble, once, and not for its look-alikes.
rule_files: [../../etc/prometheus/outboxd.rules.yml]
evaluation_interval: 1m

tests:
  - name: a relay stays down; a restart and other jobs are no news
    interval: 1m
    input_series:
      - series: 'up{job="outboxd", instance="a"}'
        values: 1 0x10
      - series: 'up{job="outboxd", instance="b"}'
        values: 1 0 1x10
      - series: 'up{job="node", instance="a"}'
        values: 0x10
    alert_rule_test:
      - {eval_time: 2m, alertname: OutboxdRelayDown, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdRelayDown
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, instance: a}
            exp_annotations:
              summary: "A relay does not answer: a"
              description: "Events queue safely while no relay runs. Read the relay's log."

  - name: no relay is scraped at all
    interval: 1m
    input_series:
      - series: 'up{job="node", instance="a"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 1m, alertname: OutboxdRelayDown, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdRelayDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A relay does not answer: none is scraped"
              description: "Events queue safely while no relay runs. Read the relay's log."

  - name: the database stays away; a failover is no news
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1 0x10
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1 0 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: OutboxdDatabaseUnreachable, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdDatabaseUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, instance: a}
            exp_annotations:
              summary: "a cannot reach its database"
              description: "The relay keeps trying. Its log names the cause."

  - name: an open breaker, but not of a paused or disabled stream, nor a stale view
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="cut-off"}'
        values: 0x300
      - series: 'outboxd_circuit_open{job="outboxd", instance="a", stream="audit"}'
        values: 1x20
      - series: 'outboxd_circuit_open{job="outboxd", instance="b", stream="audit"}'
        values: 1x20
      - series: 'outboxd_circuit_open{job="outboxd", instance="a", stream="fine"}'
        values: 0x20
      - series: 'outboxd_circuit_open{job="outboxd", instance="cut-off", stream="fine"}'
        values: 1x20
      - series: 'outboxd_circuit_open{job="outboxd", instance="a", stream="held"}'
        values: 1x20
      - series: 'outboxd_paused{job="outboxd", instance="a", stream="held"}'
        values: 1x20
      - series: 'outboxd_circuit_open{job="outboxd", instance="a", stream="off"}'
        values: 1x20
      - series: 'outboxd_enabled{job="outboxd", instance="a", stream="off"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: OutboxdCircuitOpen, exp_alerts: []}
      - eval_time: 6m
        alertname: OutboxdCircuitOpen
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, stream: audit}
            exp_annotations:
              summary: "The destination of audit keeps failing"
              description: "Its events wait. `outboxd ping audit` explains the failure."

  - name: an old backlog, but not of a paused or disabled stream, nor a stale view
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="cut-off"}'
        values: 0x300
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="a", stream="audit"}'
        values: 960+60x20
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="b", stream="audit"}'
        values: 960+60x20
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="a", stream="fine"}'
        values: 900x20
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="cut-off", stream="fine"}'
        values: 960+60x20
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="a", stream="held"}'
        values: 960+60x20
      - series: 'outboxd_paused{job="outboxd", instance="a", stream="held"}'
        values: 1x20
      - series: 'outboxd_oldest_pending_seconds{job="outboxd", instance="a", stream="off"}'
        values: 960+60x20
      - series: 'outboxd_enabled{job="outboxd", instance="a", stream="off"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: OutboxdStreamBehind, exp_alerts: []}
      - eval_time: 6m
        alertname: OutboxdStreamBehind
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, stream: audit}
            exp_annotations:
              summary: "audit is 22m 0s behind"
              description: "`outboxd status` shows the backlog, the rate and the last error."

  - name: a forgotten pause, but not one for maintenance
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_paused{job="outboxd", instance="a", stream="audit"}'
        values: 1x300
      - series: 'outboxd_paused{job="outboxd", instance="a", stream="fine"}'
        values: 1x120 0x180
    alert_rule_test:
      - {eval_time: 3h, alertname: OutboxdStreamPaused, exp_alerts: []}
      - eval_time: 4h1m
        alertname: OutboxdStreamPaused
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, stream: audit}
            exp_annotations:
              summary: "audit has been paused for hours"
              description: "Its backlog grows until `outboxd resume audit`."

  - name: dead letters, until they are dealt with
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1x300
      - series: 'outboxd_dead_letters{job="outboxd", instance="a", stream="audit"}'
        values: 0 2000000x5 0x5
      - series: 'outboxd_dead_letters{job="outboxd", instance="b", stream="audit"}'
        values: 0 2000000x5 0x5
    alert_rule_test:
      - {eval_time: 0m, alertname: OutboxdDeadLetters, exp_alerts: []}
      - {eval_time: 8m, alertname: OutboxdDeadLetters, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, stream: audit}
            exp_annotations:
              summary: "audit has 2000000 dead letters"
              description: "`outboxd dead list --stream audit` gives the reasons."

  - name: shedding, for a quarter of an hour; a restart is none
    interval: 1m
    input_series:
      - series: 'outboxd_overflow_total{job="outboxd", instance="a", stream="audit", policy="drop_oldest"}'
        values: 0 0 0 1x30
      - series: 'outboxd_overflow_total{job="outboxd", instance="a", stream="fine", policy="reject_new"}'
        values: 7 7 0x30
    alert_rule_test:
      - {eval_time: 2m, alertname: OutboxdShedding, exp_alerts: []}
      - {eval_time: 20m, alertname: OutboxdShedding, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdShedding
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, stream: audit}
            exp_annotations:
              summary: "audit is above max_pending and sheds events"
              description: "Shed events are kept as dead letters, and are not sent until retried."

  - name: drops by the destination, for a quarter of an hour
    interval: 1m
    input_series:
      - series: 'outboxd_dropped_by_destination_total{job="outboxd", instance="a", stream="audit"}'
        values: 0 0 0 4x30
    alert_rule_test:
      - {eval_time: 2m, alertname: OutboxdDestinationDropsEvents, exp_alerts: []}
      - {eval_time: 20m, alertname: OutboxdDestinationDropsEvents, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdDestinationDropsEvents
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, stream: audit}
            exp_annotations:
              summary: "The destination of audit drops events that it accepted"
              description: "It does not say which, so they count as delivered. Read its log."

  - name: a refused file, but not one that is corrected at once
    interval: 1m
    input_series:
      - series: 'outboxd_config_last_reload_successful{job="outboxd", instance="a"}'
        values: 0x10
      - series: 'outboxd_config_last_reload_successful{job="outboxd", instance="b"}'
        values: 0 0 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: OutboxdReloadFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: OutboxdReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, instance: a}
            exp_annotations:
              summary: "a refused its configuration file"
              description: "The older file is in force, and a restart would fail. Run `outboxd check`."

  - name: no notifications, unless the whole database is away
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="cut-off"}'
        values: 0x300
      - series: 'outboxd_notifications_up{job="outboxd", instance="a"}'
        values: 0x20
      - series: 'outboxd_notifications_up{job="outboxd", instance="b"}'
        values: 1x20
      - series: 'outboxd_notifications_up{job="outboxd", instance="cut-off"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: OutboxdNotificationsMissing, exp_alerts: []}
      - eval_time: 16m
        alertname: OutboxdNotificationsMissing
        exp_alerts:
          - exp_labels: {severity: info, job: outboxd, instance: a}
            exp_annotations:
              summary: "Notifications do not reach a"
              description: "Polling delivers, a little later. Behind a pooler, set database.listen_url."

  - name: an old transaction, once for the database
    interval: 1m
    input_series:
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 1x300
      - series: 'outboxd_database_up{job="outboxd", instance="b"}'
        values: 1x300
      - series: 'outboxd_oldest_transaction_seconds{job="outboxd", instance="a"}'
        values: 3300+60x20
      - series: 'outboxd_oldest_transaction_seconds{job="outboxd", instance="b"}'
        values: 3300+60x20
    alert_rule_test:
      - {eval_time: 10m, alertname: OutboxdVacuumHeldBack, exp_alerts: []}
      - eval_time: 12m
        alertname: OutboxdVacuumHeldBack
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd}
            exp_annotations:
              summary: "A transaction has held back vacuum for 1h 7m 0s"
              description: "The outbox's tables grow until it ends. Find it in pg_stat_activity."

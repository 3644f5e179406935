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
              summary: "a cannot use its configuration, a secret or a certificate"
              description: "The older one is in force, and a restart would lose it. Run `outboxd check`."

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

  - name: a relay cannot write, which is not also an unreachable database
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="cannot_write", subject=""}'
        values: 1x12
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="cannot_write", subject=""}'
        values: 1 stale
      - series: 'outboxd_database_up{job="outboxd", instance="a"}'
        values: 0x12
    alert_rule_test:
      - {eval_time: 1m, alertname: OutboxdCannotWrite, exp_alerts: []}
      - eval_time: 3m
        alertname: OutboxdCannotWrite
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, instance: a}
            exp_annotations:
              summary: "The database refuses the writes of a"
              description: "Events wait. The relay's log names the missing grant or the full disk."
      - {eval_time: 5m, alertname: OutboxdDatabaseUnreachable, exp_alerts: []}

  - name: a trigger stays off; one that is off for a moment is no news
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="trigger_off", subject="outbox.events"}'
        values: 1x11
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="trigger_off", subject="outbox.events"}'
        values: 1x11
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="trigger_off", subject="public.outbox"}'
        values: 1 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: OutboxdEventsNotQueued, exp_alerts: []}
      - eval_time: 2m
        alertname: OutboxdEventsNotQueued
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, kind: trigger_off, subject: outbox.events}
            exp_annotations:
              summary: "Committed events are not queued: trigger_off outbox.events"
              description: "They will not be sent by themselves. `outboxd status` gives the remedy."

  - name: copied events stay unsent; those that a relay soon queues are no news
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="events_copied", subject="outbox.events"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="events_not_queued", subject="outbox.events"}'
        values: 1x3 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: OutboxdRowsBypassTriggers, exp_alerts: []}
      - eval_time: 16m
        alertname: OutboxdRowsBypassTriggers
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, kind: events_copied, subject: outbox.events}
            exp_annotations:
              summary: "Replicated or copied rows of outbox.events may not be sent"
              description: "`outboxd status` gives the remedy."

  - name: a filter differs for longer than a rolling reload takes
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="relays_differ", subject="audit"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="relays_differ", subject="audit"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="relays_differ", subject="billing"}'
        values: 1x8 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: OutboxdSettingsDiffer, exp_alerts: []}
      - eval_time: 11m
        alertname: OutboxdSettingsDiffer
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, subject: audit}
            exp_annotations:
              summary: "audit is registered with other settings than a relay has"
              description: "The registered filter decides what is queued. See `outboxd history`."

  - name: nobody sends a stream; a restart of its relay is no news
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="not_sent", subject="audit"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="not_sent", subject="audit"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="not_sent", subject="billing"}'
        values: 1x8 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: OutboxdStreamNotSent, exp_alerts: []}
      - eval_time: 11m
        alertname: OutboxdStreamNotSent
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd, subject: audit}
            exp_annotations:
              summary: "No relay sends audit"
              description: "It keeps collecting and nothing sheds it. Send it, or remove it."

  - name: the file of a Citus cluster lacks database.citus
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="citus_not_set"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: OutboxdCitusWorkersNotServed, exp_alerts: []}
      - eval_time: 11m
        alertname: OutboxdCitusWorkersNotServed
        exp_alerts:
          - exp_labels: {severity: critical, job: outboxd}
            exp_annotations:
              summary: "A relay serves the Citus coordinator but not its workers"
              description: "The workers' events wait. Set `database.citus` and restart the relay."

  - name: a disabled stream keeps a backlog for hours
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="disabled_backlog", subject="audit"}'
        values: 1x250
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="disabled_backlog", subject="audit"}'
        values: 1x250
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="disabled_backlog", subject="billing"}'
        values: 1x238 stale
    alert_rule_test:
      - {eval_time: 239m, alertname: OutboxdDisabledStreamHasBacklog, exp_alerts: []}
      - eval_time: 241m
        alertname: OutboxdDisabledStreamHasBacklog
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, subject: audit}
            exp_annotations:
              summary: "audit has been disabled for hours, with events pending"
              description: "They are neither sent nor deleted until it is enabled or removed."

  - name: a certificate is not renewed on one host
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="certificate_expiring", subject="audit"}'
        values: 1x15
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="certificate_expiring", subject="audit"}'
        values: 1x3 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: OutboxdCertificateExpiring, exp_alerts: []}
      - eval_time: 6m
        alertname: OutboxdCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, instance: a, subject: audit}
            exp_annotations:
              summary: "A certificate of audit expires soon"
              description: "Replace the file on a. `outboxd status` has the date."

  - name: retention keeps failing; a lock that is held for minutes is no news
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="query_fails", subject="remove old events"}'
        values: 1x20
      - series: 'outboxd_problem{job="outboxd", instance="b", kind="query_fails", subject="reserve events"}'
        values: 1x8 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: OutboxdQueryFails, exp_alerts: []}
      - eval_time: 11m
        alertname: OutboxdQueryFails
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, instance: a, subject: remove old events}
            exp_annotations:
              summary: "a cannot remove old events"
              description: "The relay's log has the database's error."

  - name: a slot holds back vacuum; an old transaction has an alert of its own
    interval: 1m
    input_series:
      - series: 'outboxd_problem{job="outboxd", instance="a", kind="vacuum_held_back"}'
        values: 1x70
      - series: 'outboxd_oldest_transaction_seconds{job="outboxd", instance="a"}'
        values: 0x70
      - series: 'outboxd_problem{job="outboxd-eu", instance="b", kind="vacuum_held_back"}'
        values: 1x70
      - series: 'outboxd_oldest_transaction_seconds{job="outboxd-eu", instance="b"}'
        values: 300+60x70
    alert_rule_test:
      - {eval_time: 59m, alertname: OutboxdSpaceNotReused, exp_alerts: []}
      - eval_time: 61m
        alertname: OutboxdSpaceNotReused
        exp_alerts:
          - exp_labels: {severity: warning, job: outboxd, kind: vacuum_held_back}
            exp_annotations:
              summary: "The space of delivered events is not reused: vacuum_held_back"
              description: "The outbox's tables only grow. `outboxd status` names the cause."

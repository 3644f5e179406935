# Prometheus alerts for outboxd. docs/monitoring.md says what to do for each.
#
# Scrape the relays of one database as one job, whose name starts with "outboxd". They all report
# the same state of a stream, so those rules take it once for the job, from the relays that can
# read it.
groups:
  - name: outboxd
    rules:
      - alert: OutboxdRelayDown
        expr: up{job=~"outboxd.*"} == 0 or absent(up{job=~"outboxd.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A relay does not answer: {{ or $labels.instance \"none is scraped\" }}"
          description: Events queue safely while no relay runs. Read the relay's log.

      - alert: OutboxdDatabaseUnreachable
        expr: |
          outboxd_database_up == 0 unless on (job, instance) outboxd_problem{kind="cannot_write"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
          description: The relay keeps trying. Its log names the cause.

      - alert: OutboxdCannotWrite
        expr: max by (job, instance) (outboxd_problem{kind="cannot_write"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The database refuses the writes of {{ $labels.instance }}"
          description: Events wait. The relay's log names the missing grant or the full disk.

      - alert: OutboxdEventsNotQueued
        expr: |
          max by (job, kind, subject) (
            outboxd_problem{kind=~"not_registered|trigger_(off|outdated)|adoption_lost|capture_lost"}
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Committed events are not queued: {{ $labels.kind }} {{ $labels.subject }}"
          description: They will not be sent by themselves. `outboxd status` gives the remedy.

      - alert: OutboxdRowsBypassTriggers
        expr: |
          max by (job, kind, subject) (
            outboxd_problem{kind=~"events_not_queued|events_copied|trigger_skips_replicas|capture_outdated"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicated or copied rows of {{ $labels.subject }} may not be sent"
          description: "`outboxd status` gives the remedy."

      - alert: OutboxdSettingsDiffer
        expr: max by (job, subject) (outboxd_problem{kind="relays_differ"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} is registered with other settings than a relay has"
          description: The registered filter decides what is queued. See `outboxd history`.

      - alert: OutboxdCitusWorkersNotServed
        expr: max by (job) (outboxd_problem{kind="citus_not_set"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A relay serves the Citus coordinator but not its workers
          description: The workers' events wait. Set `database.citus` and restart the relay.

      - alert: OutboxdStreamNotSent
        expr: max by (job, subject) (outboxd_problem{kind="not_sent"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No relay sends {{ $labels.subject }}"
          description: It keeps collecting and nothing sheds it. Send it, or remove it.

      - alert: OutboxdDisabledStreamHasBacklog
        expr: max by (job, subject) (outboxd_problem{kind="disabled_backlog"})
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} has been disabled for hours, with events pending"
          description: They are neither sent nor deleted until it is enabled or removed.

      - alert: OutboxdCertificateExpiring
        expr: max by (job, instance, subject) (outboxd_problem{kind="certificate_expiring"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.subject }} expires soon"
          description: "Replace the file on {{ $labels.instance }}. `outboxd status` has the date."

      - alert: OutboxdQueryFails
        expr: max by (job, instance, subject) (outboxd_problem{kind="query_fails"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot {{ $labels.subject }}"
          description: The relay's log has the database's error.

      - alert: OutboxdCircuitOpen
        expr: |
          max by (job, stream) (
            outboxd_circuit_open == 1
            unless outboxd_paused == 1
            unless outboxd_enabled == 0
            and on (job, instance) outboxd_database_up == 1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The destination of {{ $labels.stream }} keeps failing"
          description: "Its events wait. `outboxd ping {{ $labels.stream }}` explains the failure."

      - alert: OutboxdStreamBehind
        expr: |
          max by (job, stream) (
            outboxd_oldest_pending_seconds > 15 * 60
            unless outboxd_paused == 1
            unless outboxd_enabled == 0
            and on (job, instance) outboxd_database_up == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is {{ $value | humanizeDuration }} behind"
          description: "`outboxd status` shows the backlog, the rate and the last error."

      - alert: OutboxdStreamPaused
        expr: |
          max by (job, stream) (
            outboxd_paused == 1 and on (job, instance) outboxd_database_up == 1
          )
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has been paused for hours"
          description: "Its backlog grows until `outboxd resume {{ $labels.stream }}`."

      - alert: OutboxdDeadLetters
        expr: |
          max by (job, stream) (
            outboxd_dead_letters > 0 and on (job, instance) outboxd_database_up == 1
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has {{ $value | printf \"%.0f\" }} dead letters"
          description: "`outboxd dead list --stream {{ $labels.stream }}` gives the reasons."

      - alert: OutboxdShedding
        expr: sum by (job, stream) (increase(outboxd_overflow_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is above max_pending and sheds events"
          description: Shed events are kept as dead letters, and are not sent until retried.

      - alert: OutboxdDestinationDropsEvents
        expr: sum by (job, stream) (increase(outboxd_dropped_by_destination_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The destination of {{ $labels.stream }} drops events that it accepted"
          description: It does not say which, so they count as delivered. Read its log.

      - alert: OutboxdReloadFailed
        expr: outboxd_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its configuration, a secret or a certificate"
          description: The older one is in force, and a restart would lose it. Run `outboxd check`.

      - alert: OutboxdNotificationsMissing
        expr: outboxd_notifications_up == 0 and outboxd_database_up == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Notifications do not reach {{ $labels.instance }}"
          description: Polling delivers, a little later. Behind a pooler, set database.listen_url.

      - alert: OutboxdVacuumHeldBack
        expr: |
          max by (job) (outboxd_oldest_transaction_seconds > 60 * 60 and outboxd_database_up == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A transaction has held back vacuum for {{ $value | humanizeDuration }}"
          description: The outbox's tables grow until it ends. Find it in pg_stat_activity.

      # The alert above already covers a transaction whose age the relay can see.
      - alert: OutboxdSpaceNotReused
        expr: |
          max by (job, kind) (
            outboxd_problem{kind="autovacuum_off"}
            or outboxd_problem{kind="vacuum_held_back"}
              unless on (job) outboxd_oldest_transaction_seconds > 60 * 60
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The space of delivered events is not reused: {{ $labels.kind }}"
          description: The outbox's tables only grow. `outboxd status` names the cause.

      # With retention and vacuum at work, the size levels off once retention.events has passed.
      - alert: OutboxdStorageKeepsGrowing
        expr: |
          max by (job) (outboxd_storage_bytes) > 2^30
          and max by (job) (outboxd_storage_bytes)
            > 1.5 * (max by (job) (outboxd_storage_bytes offset 7d) > 0)
          and max by (job) (outboxd_storage_bytes)
            > 1.01 * (max by (job) (outboxd_storage_bytes offset 1d) > 0)
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "The outbox has grown by half in a week, to {{ $value | humanize1024 }}B"
          description: Look for a backlog, dead letters or a long retention before the disk fills.

  # Customers can make their own endpoints fail, so no rule above looks at endpoints.
  - name: outboxd-endpoints
    rules:
      # More than one tenant has, with the default endpoints.max_per_tenant.
      - alert: OutboxdEndpointsFail
        expr: |
          max by (job, type) (outboxd_endpoint_failing) > 20
          and sum by (job, type) (rate(outboxd_endpoint_requests_total{result!="accepted"}[5m]))
            > 0.9 * sum by (job, type) (rate(outboxd_endpoint_requests_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most requests to endpoints of type {{ $labels.type }} fail"
          description: The cause is likely on this side. `outboxd endpoints --failing` has the errors.

      - alert: OutboxdEndpointsBehind
        expr: |
          max by (job, type) (
            outboxd_endpoint_oldest_pending_seconds > 15 * 60
            and on (job, instance) outboxd_database_up == 1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.type }} endpoint that does not fail is {{ $value | humanizeDuration }} behind"
          description: "`outboxd endpoints` shows which. If there are many, add a relay."

      - alert: OutboxdCannotUnseal
        expr: max by (job, instance) (outboxd_problem{kind="cannot_unseal"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks a key that sealed endpoints' secrets"
          description: It leaves their events waiting. Add the key to endpoints.secret_key.

      - alert: OutboxdEndpointsUnusable
        expr: sum by (job, type) (increase(outboxd_endpoint_unusable_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "A relay cannot use the row of a {{ $labels.type }} endpoint"
          description: Its events wait. The log and the endpoint's last_error have the cause.

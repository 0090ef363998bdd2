# docs/monitoring.md says what to do about each. alerts_test.yaml makes each fire, and keep quiet.
groups:
  - name: roundel-requests
    rules:
      - alert: RoundelRouterDown
        expr: up{job="roundel-router"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Router {{ $labels.instance }} does not answer"}

      - alert: RoundelAuditLinesLost
        expr: increase(roundel_audit_lines_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Router {{ $labels.instance }} has dropped lines of its audit log"}

      - alert: RoundelRequestsFail
        # The other errors are the caller's, or throttling.
        expr: >-
          sum(rate(roundel_request_errors_total{error=~"InternalServerError|ServiceUnavailable"}[2m]))
          / sum(rate(roundel_requests_total[2m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests fail"}

      - alert: RoundelRequestsSlow
        expr: >-
          histogram_quantile(0.99, sum by (operation, le) (rate(
            roundel_request_duration_seconds_bucket{operation=~"(Get|Put|Update|Delete)Item"}[2m]
          ))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of {{ $labels.operation }} calls take half a second"}

      - alert: RoundelTableThrottled
        expr: sum by (table, kind) (rate(roundel_throttled_requests_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.table }} is short of {{ $labels.kind }} capacity"}

      - alert: RoundelIndexLags
        expr: >-
          histogram_quantile(0.99, sum by (table, le) (rate(roundel_index_lag_seconds_bucket[2m])))
          > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The index {{ $labels.table }} is over a second behind"}

  - name: roundel-certificates
    rules:
      - alert: RoundelCertificateExpires
        # Tools that renew by themselves commonly do so with 30 days left.
        expr: min by (certificate) (roundel_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}"

  - name: roundel-nodes
    rules:
      - alert: RoundelNodeDown
        expr: up{job="roundel-node"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.instance }} does not answer"}

      - alert: RoundelMajorityAtRisk
        expr: count(up{job="roundel-node"} == 0) >= 2
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} nodes are down, so partitions may lack a majority"}

      - alert: RoundelDiskNearlyFull
        expr: roundel_disk_nearly_full == 1
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.node }} is nearly full"}

      - alert: RoundelDiskSlow
        expr: >-
          histogram_quantile(0.99, sum by (node, le) (rate(roundel_sync_seconds_bucket[2m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of syncs on {{ $labels.node }} take 100 ms"}

      - alert: RoundelStoreCongested
        expr: avg_over_time(roundel_rocksdb_congested[5m]) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} refuses writes while RocksDB compacts"}

      - alert: RoundelReplicasDiffer
        expr: increase(roundel_scrub_mismatches_total[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: "A scrub by {{ $labels.node }} found replicas that differ"}

      - alert: RoundelReplicaHalted
        expr: roundel_halted_replicas > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.node }} has halted {{ $value }} replicas"}

      - alert: RoundelClockWrong
        expr: abs(roundel_clock_skew_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.node }} differs from the others'"}

      - alert: RoundelReplicaLags
        expr: roundel_replica_lag_entries > 10000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A follower of {{ $labels.node }} is far behind"}

      - alert: RoundelElectionsContinue
        # A restart brings many elections, but only for a moment.
        expr: sum(rate(roundel_elections_total[3m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Leaders have kept changing for half an hour"}

      - alert: RoundelMovesStuck
        expr: sum(roundel_replica_moves) > 0 and sum(rate(roundel_snapshot_sent_bytes_total[5m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} replicas are moving, but no data is"}

      - alert: RoundelBackupTooOld
        # The age includes the time that the backup took, so one interval is allowed for that. The
        # least age is that of the router with the newest copy of the catalog.
        expr: >-
          min by (schedule) (roundel_backup_age_seconds)
          > 2 * max by (schedule) (roundel_backup_interval_seconds)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Schedule {{ $labels.schedule }} has had no good backup for {{ $value | humanizeDuration }}"

      - alert: RoundelTriggerLags
        # Every router has the series, and one that is cut off keeps its last value.
        expr: max by (table, trigger) (roundel_trigger_lag_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Trigger {{ $labels.trigger }} of {{ $labels.table }} is {{ $value | humanizeDuration }} behind"

      - alert: RoundelTriggerSkippedRecords
        expr: >-
          max by (table, trigger)
          (delta(roundel_trigger_records_given_up[1h]) + delta(roundel_trigger_gaps[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Trigger {{ $labels.trigger }} of {{ $labels.table }} has not delivered some records"

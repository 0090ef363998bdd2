# promtool test rules alerts_test.yaml
# Each test has a series that must fire an alert, and one that must not.
rule_files: [alerts.yaml]

tests:
  - name: a renewed certificate that one server lacks, and a certificate with a month left
    interval: 1m
    input_series:
      - {series: 'roundel_certificate_expiry_timestamp_seconds{certificate="cluster",instance="a"}', values: 1729200x20}
      - {series: 'roundel_certificate_expiry_timestamp_seconds{certificate="cluster",instance="b"}', values: 70000000x20}
      - {series: 'roundel_certificate_expiry_timestamp_seconds{certificate="router",instance="a"}', values: 2592000x20}
    alert_rule_test:
      - alertname: RoundelCertificateExpires
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, certificate: cluster}
            exp_annotations: {summary: The cluster certificate expires in 20d 0h 0m 0s}

  - name: servers that stay down, and one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="roundel-node", instance="n1"}', values: 0x10}
      - {series: 'up{job="roundel-node", instance="n2"}', values: 1 1 0 1 1 0x5}
      - {series: 'up{job="roundel-router", instance="r1"}', values: 0x10}
      - {series: 'up{job="roundel-router", instance="r2"}', values: 1x10}
    alert_rule_test:
      - alertname: RoundelNodeDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: roundel-node, instance: n1}
            exp_annotations: {summary: Node n1 does not answer}
      - alertname: RoundelRouterDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: roundel-router, instance: r1}
            exp_annotations: {summary: Router r1 does not answer}
      - {alertname: RoundelMajorityAtRisk, eval_time: 4m}
      - alertname: RoundelMajorityAtRisk
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "2 nodes are down, so partitions may lack a majority"}

  - name: callers' errors, and then ours
    interval: 1m
    input_series:
      - {series: roundel_requests_total, values: 0+600x20}
      - {series: 'roundel_request_errors_total{error="ValidationException"}', values: 0+300x20}
      - {series: 'roundel_request_errors_total{error="ServiceUnavailable"}', values: 0x9 0+60x10}
    alert_rule_test:
      - {alertname: RoundelRequestsFail, eval_time: 9m}
      - alertname: RoundelRequestsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 10% of requests fail}

  - name: slow puts, quick gets, and scans that may be slow
    interval: 1m
    input_series:
      - {series: 'roundel_request_duration_seconds_bucket{operation="PutItem", le="1"}', values: 0+9x15}
      - {series: 'roundel_request_duration_seconds_bucket{operation="PutItem", le="+Inf"}', values: 0+9x15}
      - {series: 'roundel_request_duration_seconds_bucket{operation="GetItem", le="0.1"}', values: 0+9x15}
      - {series: 'roundel_request_duration_seconds_bucket{operation="GetItem", le="+Inf"}', values: 0+9x15}
      - {series: 'roundel_request_duration_seconds_bucket{operation="Scan", le="1"}', values: 0+9x15}
      - {series: 'roundel_request_duration_seconds_bucket{operation="Scan", le="+Inf"}', values: 0+9x15}
    alert_rule_test:
      - alertname: RoundelRequestsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, operation: PutItem}
            exp_annotations: {summary: Over 1% of PutItem calls take half a second}

  - name: lasting throttles, and a burst
    interval: 1m
    input_series:
      - {series: 'roundel_throttled_requests_total{table="hot", kind="write"}', values: 0+5x15}
      - {series: 'roundel_throttled_requests_total{table="cool", kind="read"}', values: 0x13 900 999}
    alert_rule_test:
      - alertname: RoundelTableThrottled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, table: hot, kind: write}
            exp_annotations: {summary: hot is short of write capacity}

  - name: a late index and a prompt one
    interval: 1m
    input_series:
      - {series: 'roundel_index_lag_seconds_bucket{table="t/late", le="5"}', values: 0+9x15}
      - {series: 'roundel_index_lag_seconds_bucket{table="t/late", le="+Inf"}', values: 0+9x15}
      - {series: 'roundel_index_lag_seconds_bucket{table="t/prompt", le="1"}', values: 0+9x15}
      - {series: 'roundel_index_lag_seconds_bucket{table="t/prompt", le="+Inf"}', values: 0+9x15}
    alert_rule_test:
      - alertname: RoundelIndexLags
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, table: t/late}
            exp_annotations: {summary: The index t/late is over a second behind}

  - name: a sick node and a sound one
    interval: 1m
    input_series:
      - {series: 'roundel_disk_nearly_full{node="sick"}', values: 1x20}
      - {series: 'roundel_disk_nearly_full{node="sound"}', values: 0x20}
      - {series: 'roundel_sync_seconds_bucket{node="sick", le="1"}', values: 0+9x20}
      - {series: 'roundel_sync_seconds_bucket{node="sick", le="+Inf"}', values: 0+9x20}
      - {series: 'roundel_sync_seconds_bucket{node="sound", le="0.1"}', values: 0+9x20}
      - {series: 'roundel_sync_seconds_bucket{node="sound", le="+Inf"}', values: 0+9x20}
      - {series: 'roundel_rocksdb_congested{node="sick"}', values: 0x9 1 0 1 0 1 0 1 0 1 0 1}
      - {series: 'roundel_rocksdb_congested{node="sound"}', values: 0x19 1}
      - {series: 'roundel_scrub_mismatches_total{node="sick"}', values: 0x5 1x14}
      - {series: 'roundel_scrub_mismatches_total{node="sound"}', values: 0x20}
      - {series: 'roundel_replica_lag_entries{node="sick"}', values: 20000x20}
      - {series: 'roundel_replica_lag_entries{node="sound"}', values: 0x15 20000x4}
    alert_rule_test:
      - alertname: RoundelDiskNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, node: sick}
            exp_annotations: {summary: The disk of sick is nearly full}
      - alertname: RoundelDiskSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: sick}
            exp_annotations: {summary: Over 1% of syncs on sick take 100 ms}
      - alertname: RoundelStoreCongested
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: sick}
            exp_annotations: {summary: sick refuses writes while RocksDB compacts}
      - alertname: RoundelReplicasDiffer
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, node: sick}
            exp_annotations: {summary: A scrub by sick found replicas that differ}
      - alertname: RoundelReplicaLags
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: sick}
            exp_annotations: {summary: A follower of sick is far behind}

  - name: a restart's elections, and then endless ones
    interval: 1m
    input_series:
      - {series: roundel_elections_total, values: 0x29 30x9 30+1x40}
    alert_rule_test:
      - {alertname: RoundelElectionsContinue, eval_time: 31m}
      - alertname: RoundelElectionsContinue
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Leaders have kept changing for half an hour}

  - name: long moves, which then stall
    interval: 1m
    input_series:
      - {series: roundel_replica_moves, values: 2x50}
      - {series: roundel_snapshot_sent_bytes_total, values: 0+1000x20 20000x29}
    alert_rule_test:
      - {alertname: RoundelMovesStuck, eval_time: 20m}
      - alertname: RoundelMovesStuck
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "2 replicas are moving, but no data is"}

  - name: a node with halted replicas and a slow clock, and a sound one
    interval: 1m
    input_series:
      - {series: 'roundel_halted_replicas{node="sick"}', values: 2x10}
      - {series: 'roundel_halted_replicas{node="sound"}', values: 0x10}
      - {series: 'roundel_clock_skew_seconds{node="sick"}', values: -60x10}
      - {series: 'roundel_clock_skew_seconds{node="sound"}', values: 1x10}
    alert_rule_test:
      - alertname: RoundelReplicaHalted
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, node: sick}
            exp_annotations: {summary: sick has halted 2 replicas}
      - alertname: RoundelClockWrong
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, node: sick}
            exp_annotations: {summary: The clock of sick differs from the others'}

  - name: a router whose audit log loses lines once
    interval: 1m
    input_series:
      - {series: 'roundel_audit_lines_lost_total{instance="a"}', values: 0x5 7x20}
    alert_rule_test:
      - alertname: RoundelAuditLinesLost
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Router a has dropped lines of its audit log}
      - {alertname: RoundelAuditLinesLost, eval_time: 20m}

  - name: an hourly schedule that fails, and one that works, of which one router has no news
    interval: 1m
    input_series:
      - {series: 'roundel_backup_age_seconds{schedule="failing",instance="a"}', values: 6000+60x40}
      - {series: 'roundel_backup_age_seconds{schedule="working",instance="a"}', values: 1200+60x40}
      - {series: 'roundel_backup_age_seconds{schedule="working",instance="b"}', values: 9000+60x40}
      - {series: 'roundel_backup_interval_seconds{schedule="failing",instance="a"}', values: 3600x40}
      - {series: 'roundel_backup_interval_seconds{schedule="working",instance="a"}', values: 3600x40}
    alert_rule_test:
      - {alertname: RoundelBackupTooOld, eval_time: 30m}
      - alertname: RoundelBackupTooOld
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, schedule: failing}
            exp_annotations: {summary: Schedule failing has had no good backup for 2h 20m 0s}

  - name: a trigger that has stopped, and one that has just given up a batch
    interval: 1m
    input_series:
      - {series: 'roundel_trigger_lag_seconds{table="t",trigger="stopped"}', values: 0+60x20}
      - {series: 'roundel_trigger_lag_seconds{table="t",trigger="failing"}', values: 300x20}
      - {series: 'roundel_trigger_records_given_up{table="t",trigger="stopped"}', values: 7x20}
      - {series: 'roundel_trigger_records_given_up{table="t",trigger="failing"}', values: 0x10 3x10}
      - {series: 'roundel_trigger_gaps{table="t",trigger="stopped"}', values: 0x20}
      - {series: 'roundel_trigger_gaps{table="t",trigger="failing"}', values: 0x20}
    alert_rule_test:
      - {alertname: RoundelTriggerLags, eval_time: 12m}
      - alertname: RoundelTriggerLags
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, table: t, trigger: stopped}
            exp_annotations: {summary: Trigger stopped of t is 20m 0s behind}
      - alertname: RoundelTriggerSkippedRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, table: t, trigger: failing}
            exp_annotations: {summary: Trigger failing of t has not delivered some records}

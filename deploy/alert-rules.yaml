# Prometheus alert rules for Threadlog. "Monitor" in docs/operations.md shows how to load them.
# Every node reports the same store, so the rules on the store give one alert for each job.
groups:
  - name: threadlog
    rules:
      - alert: ThreadlogNodeDown
        expr: up{job=~"threadlog.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Check that the node runs, and that Prometheus sends its METRICS_TOKEN.

      - alert: ThreadlogStoreDown
        expr: threadlog_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its store."
          description: Read the cause in the node's diagnostic log, and check PostgreSQL or the data directory.

      - alert: ThreadlogRequestsFailing
        expr: |
          sum by (job) (rate(threadlog_request_seconds_count{status=~"5.."}[5m]))
            / sum by (job) (rate(threadlog_request_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 5% of requests fail.
          description: Look for "request failed" and "requests refused" in the nodes' diagnostic logs.

      - alert: ThreadlogCommitsSlow
        expr: |
          histogram_quantile(0.9, sum by (job, le) (rate(threadlog_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in ten takes over half a second.
          description: Check the latency of the store's disk, and what else is writing to it.

      - alert: ThreadlogReadModelStopped
        expr: |
          count by (job, name, state) (threadlog_projection_lag_events{state=~"halted|missing"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The read model {{ $labels.name }} is {{ $labels.state }}.
          description: Run `threadlog projections status` for the cause, and see "A halted projection" in the manual.

      # A read model is behind if it has not reached where the log was five minutes ago. That holds
      # for a store of any pace, which a number of events would not.
      - alert: ThreadlogReadModelBehind
        expr: |
          max by (job, name) (
            threadlog_projection_lag_events{state="live"}
              > on (job, instance) group_left () (threadlog_log_head - threadlog_log_head offset 5m)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The read model {{ $labels.name }} is over five minutes behind, so its lists fail.
          description: Check that a worker runs, and that it has the processor time that it needs.

      - alert: ThreadlogJobsWaiting
        expr: max by (job) (threadlog_job_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job, such as an erasure, has waited over ten minutes.
          description: Check that a worker runs and can reach Redis, and read its diagnostic log.

      - alert: ThreadlogSealerBehind
        expr: max by (job) (threadlog_sealer_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events have gone unsealed for over five minutes, so no proof covers them.
          description: Check that a worker runs. If it logs "sealing has stopped", the stored tree was altered, so tell your auditor.

      - alert: ThreadlogBackupOld
        expr: min by (job) (threadlog_backup_age_seconds) > 26 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The newest backup is over 26 hours old.
          description: Run the nightly backup by hand, and read its error.

      - alert: ThreadlogBackupMissing
        expr: |
          count by (job) (threadlog_store_bytes) unless on (job) threadlog_backup_age_seconds
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: No backup has been recorded in this store, which may be a restored one.
          description: Schedule `threadlog backup`, or run `threadlog record-backup` after your own tool's backup.

      - alert: ThreadlogDiskLow
        expr: threadlog_disk_free_bytes / threadlog_disk_size_bytes < 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.instance }} is over 95% full.
          description: Free some space or enlarge the disk, since a full store refuses every write.

      - alert: ThreadlogDiskFilling
        expr: |
          predict_linear(threadlog_disk_free_bytes[6h], 24 * 3600) < 0
            and threadlog_disk_free_bytes / threadlog_disk_size_bytes < 0.4
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} will be full within a day.
          description: Enlarge the disk, or find what is growing by comparing it with threadlog_store_bytes.

      - alert: ThreadlogWebhookFailing
        expr: max by (job, webhook) (threadlog_webhook_failures) >= 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deliveries of the webhook {{ $labels.webhook }} keep failing.
          description: Read its last error in GET /api/webhooks, and mend its receiver or pause it.

      - alert: ThreadlogWebhookBehind
        expr: |
          max by (job, webhook) (threadlog_webhook_lag_events) > 1000
            unless on (job, webhook) threadlog_webhook_failures >= 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.webhook }} is over 1,000 events behind.
          description: Check that a worker runs, and then speed up the receiver or have it take batches.

      - alert: ThreadlogWebhookStopped
        expr: max by (job, webhook, reason) (threadlog_webhook_paused{reason!="requested"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.webhook }} has paused by itself, as {{ $labels.reason }}.
          description: Look the reason up in docs/webhooks.md, and resume, replace or delete the webhook.

      # A series begins with its first request, which increase() does not count. The second half
      # finds a series that is new.
      - alert: ThreadlogHookRefused
        expr: |
          count by (job, status) (
            increase(threadlog_request_seconds_count{route="/api/hooks/{token}", status=~"400|403|409|410|413|422"}[15m]) > 0
            or (
              threadlog_request_seconds_count{route="/api/hooks/{token}", status=~"400|403|409|410|413|422"}
                unless last_over_time(threadlog_request_seconds_count{route="/api/hooks/{token}"}[1d] offset 15m)
            )
          )
        labels: {severity: warning}
        annotations:
          summary: A post to a hook was refused with {{ $labels.status }}, so someone may have missed an alert.
          description: Look the status up in docs/incoming-webhooks.md. The access log names the hook.

# For the OpenTelemetry Collector, on the GPU host. Run it like this:
#   export PUSH_CREDENTIALS=$(printf 'gpupulse:%s' "$(cat /etc/gpupulse_exporter/push-password)" | base64 -w0)
#   otelcol --config=otel-collector.yml
# While the receiver is down, up to 10,000 scrapes wait in memory.
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: gpupulse
          scrape_interval: 15s
          params:
            window: [15s]
          static_configs:
            - targets: ["127.0.0.1:10101"]
              labels:
                instance: gpu-node-1 # must be different on every host

exporters:
  prometheus_remote_write:
    http:
      endpoint: https://metrics.example.com/api/v1/write
      headers:
        Authorization: Basic ${env:PUSH_CREDENTIALS}
    # These three keep the names and labels that the exporter serves.
    translation_strategy: UnderscoreEscapingWithoutSuffixes
    disable_scope_info: true
    target_info:
      enabled: false
    # Prometheus refuses samples that arrive out of order.
    remote_write_queue:
      num_consumers: 1
    max_batch_request_parallelism: 1
    # The default gives up after five minutes.
    retry_on_failure:
      max_elapsed_time: 0

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      exporters: [prometheus_remote_write]
  telemetry:
    metrics:
      level: none

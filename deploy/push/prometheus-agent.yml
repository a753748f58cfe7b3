# For Prometheus in agent mode, on the GPU host. See docs/install.md.
scrape_configs:
  - job_name: gpupulse
    scrape_interval: 15s
    params:
      window: [15s]
    static_configs:
      - targets: ["127.0.0.1:10101"]
        labels:
          instance: gpu-node-1 # must be different on every host

remote_write:
  - url: https://metrics.example.com/api/v1/write
    basic_auth:
      username: gpupulse
      password_file: /etc/gpupulse_exporter/push-password
    queue_config:
      # Without this, samples are dropped when the receiver limits the rate.
      retry_on_http_429: true

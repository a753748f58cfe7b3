# For vmagent, on the GPU host. The receiver is set by flags: see docs/install.md.
scrape_configs:
  - job_name: gpupulse
    scrape_interval: 15s
    params:
      window: [15s]
    static_configs:
      - targets: ["127.0.0.1:10101"]
        labels:
          instance: gpu-node-1 # must be different on every host
# One queue (-remoteWrite.queues=1) keeps the samples in order, which Prometheus and Mimir require.

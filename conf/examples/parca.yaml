# Has Parca pull a CPU profile from perftap-web.service on each host. Written from Parca's
# documentation: it has never been run.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: perftap
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/parca/perftap-token
    static_configs:
      - targets: ["localhost:7468"]
    profiling_config:
      pprof_config:
        process_cpu: { enabled: true, delta: true, path: /debug/pprof/profile }
        # Parca would otherwise ask for these of Go's as well.
        block: { enabled: false }
        goroutine: { enabled: false }
        memory: { enabled: false }
        mutex: { enabled: false }

# Scrapes CPU use by unit, and perftap's own health, from perftap-web.service on each host.
scrape_configs:
  - job_name: perftap
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/perftap-token
    static_configs:
      - targets: ["localhost:7468"]

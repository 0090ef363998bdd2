# For the compose cluster. The alerts and the dashboard rely on the two jobs' names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: roundel-node
    static_configs:
      - targets: ["node1:9100", "node2:9100", "node3:9100"]
  - job_name: roundel-router
    static_configs:
      - targets: ["router1:9100", "router2:9100"]

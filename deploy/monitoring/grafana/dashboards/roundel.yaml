apiVersion: 1
providers:
  - name: Roundel
    type: file
    options: {path: /etc/grafana/dashboards}

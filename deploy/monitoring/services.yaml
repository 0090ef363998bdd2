# The services of the profile `monitoring` in ../compose/compose.yaml.
services:
  prometheus:
    image: prom/prometheus:v2.53.3
    restart: unless-stopped
    cap_drop: [ALL]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.3.1
    restart: unless-stopped
    cap_drop: [ALL]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone may look and nobody can log in, so there is no password to change.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/roundel.json
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro
      - ./dashboard.json:/etc/grafana/dashboards/roundel.json:ro

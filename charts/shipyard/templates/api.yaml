{{- $pod := merge (dict "component" "api" "backends" true) . }}
{{- include "shipyard.deployment" $pod }}
      containers:
        - command: [shipyard, server]
          ports: [{name: http, containerPort: 9000}]
          {{- /* Not /readiness: reads, signals and stop must work while Airflow is down. */}}
          {{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.api.tlsSecret) }}
          {{- include "shipyard.serverProbes" (dict "path" "/api/v1.0/health" "port" "http" "scheme" $scheme) | nindent 10 }}
          {{- include "shipyard.container" $pod | nindent 10 }}
            - {name: SHIPYARD_API__BIND, value: "0.0.0.0:9000"}
            {{- if .Values.api.tlsSecret }}
            - {name: SHIPYARD_API__CERT_FILE, value: /etc/shipyard-tls/tls.crt}
            - {name: SHIPYARD_API__KEY_FILE, value: /etc/shipyard-tls/tls.key}
            {{- end }}
            {{- include "shipyard.backendEnv" . | indent 12 }}

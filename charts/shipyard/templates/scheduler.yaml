{{- $pod := merge (dict "component" "scheduler") . }}
{{- include "shipyard.deployment" $pod }}
      containers:
        - command: [airflow, scheduler, --skip-serve-logs]
          ports: [{name: health, containerPort: 8974}]
          {{- /* No liveness probe: its only sign of life is a heartbeat in the database. */}}
          readinessProbe: {httpGet: {path: /health, port: health}, periodSeconds: 20, timeoutSeconds: 10}
          {{- include "shipyard.container" $pod | nindent 10 }}
            {{- include "shipyard.airflowEnv" . | indent 12 }}

{{- $pod := merge (dict "component" "worker" "backends" true) . }}
{{- include "shipyard.deployment" $pod }}
      {{- /* A short step ends in this time. A long one is killed, and resumes on another worker. */}}
      terminationGracePeriodSeconds: 30
      containers:
        - command:
            - airflow
            - celery
            - worker
            - --celery-hostname=$(POD_NAME)
            - --concurrency={{ .Values.worker.concurrency }}
            - --without-gossip
            - --without-mingle
          {{- if .Values.worker.serveLogs }}
          ports: [{name: logs, containerPort: 8793}]
          {{- else }}
            - --skip-serve-logs
          {{- end }}
          {{- /* No liveness probe: it would need the broker, and so end a rollout's step when the broker is down. */}}
          readinessProbe:
            exec:
              command: [sh, -c, 'celery inspect ping --timeout 10 --destination "celery@$POD_NAME"']
            periodSeconds: 30
            timeoutSeconds: 25
          {{- include "shipyard.container" $pod | nindent 10 }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- /* For the probe, which would take seconds if it imported Airflow. */}}
            {{- include "shipyard.secretEnv" (list . (dict "CELERY_BROKER_URL" "brokerUrl")) | indent 12 }}
            {{- include "shipyard.airflowEnv" . | indent 12 }}
            {{- include "shipyard.backendEnv" . | indent 12 }}

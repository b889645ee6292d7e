{{- $pod := merge (dict "component" "airflow") . }}
{{- include "shipyard.deployment" $pod }}
      containers:
        - command: [airflow, api-server, --host, 0.0.0.0, --port, "8080", --proxy-headers]
          ports: [{name: http, containerPort: 8080}]
          {{- /* The first request to the execution API takes seconds. A probe bears that, not a task. */}}
          {{- include "shipyard.serverProbes" (dict "path" "/execution/health" "port" "http") | nindent 10 }}
          {{- include "shipyard.container" $pod | nindent 10 }}
            {{- if .Values.airflow.ingress.enabled }}
            - {name: FORWARDED_ALLOW_IPS, value: "*"}
            {{- end }}
            {{- /* The Rollout tab reads the store, and a simulated site's clock. */}}
            {{- with .Values.settings.simulator }}
            - {name: SHIPYARD_SIMULATOR, value: {{ toJson . | quote }}}
            {{- end }}
            {{- include "shipyard.storeEnv" . | indent 12 }}
            {{- include "shipyard.airflowEnv" . | indent 12 }}

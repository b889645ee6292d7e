{{- if .Values.disruptionBudgets.enabled }}
{{- range list "api" "airflow" "scheduler" "worker" }}
{{- $pods := merge (dict "component" .) $ }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "shipyard.metadata" $pods | nindent 2 }}
spec:
  {{- /* Not minAvailable, which would block every drain when there is one replica. */}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "shipyard.selector" $pods | nindent 6 }}
{{- end }}
{{- end }}

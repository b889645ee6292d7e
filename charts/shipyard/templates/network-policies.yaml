{{- if .Values.networkPolicy.enabled }}
{{- $peer := dict }}
{{- range list "api" "airflow" "worker" }}
{{- $labels := include "shipyard.selector" (merge (dict "component" .) $) | fromYaml }}
{{- $_ := set $peer . (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
{{- $rules := dict
  "api" (dict "port" "http" "from" .Values.networkPolicy.apiFrom)
  "airflow" (dict "port" "http" "from" (concat (list $peer.api $peer.worker) .Values.networkPolicy.airflowFrom))
  "worker" (dict "port" "logs" "from" (list $peer.airflow))
  "scheduler" dict
}}
{{- range $component, $rule := $rules }}
{{- $pods := merge (dict "component" $component) $ }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "shipyard.metadata" $pods | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "shipyard.selector" $pods | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with $rule.from }}
  ingress:
    - ports: [{port: {{ $rule.port }}}]
      from: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "shipyard.settings" -}}
{{- $url := include "shipyard.apiUrl" . }}
{{- $defaults := dict "public_url" $url "internal_url" $url }}
{{- if .Values.api.ingress.enabled }}
{{- $_ := set $defaults "public_url" (printf "https://%s" .Values.api.ingress.host) }}
{{- end }}
{{- if (.Values.settings.kubernetes).in_cluster }}
{{- $_ := set $defaults "kubernetes" (dict "status_namespace" .Release.Namespace) }}
{{- end }}
{{- mergeOverwrite $defaults (deepCopy .Values.settings) | toYaml }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "shipyard.metadata" (merge (dict "component" "settings") .) | nindent 2 }}
data:
  shipyard.yaml: |
    {{- include "shipyard.settings" . | nindent 4 }}

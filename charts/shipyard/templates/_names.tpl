{{/* Short enough that a component's name fits after it in 63 characters. */}}
{{- define "shipyard.name" -}}
{{- $name := ternary .Release.Name (printf "%s-shipyard" .Release.Name) (contains "shipyard" .Release.Name) -}}
{{- $name | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{/* Shipyard refuses to wipe a node that runs a pod with this name label, so the name cannot be overridden. */}}
{{- define "shipyard.selector" -}}
app.kubernetes.io/name: shipyard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "shipyard.labels" -}}
{{ include "shipyard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes the root context with `component` added. */}}
{{- define "shipyard.metadata" -}}
name: {{ include "shipyard.name" . }}-{{ .component }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "shipyard.labels" . | nindent 2 }}
{{- end -}}

{{- define "shipyard.apiUrl" -}}
http{{ if .Values.api.tlsSecret }}s{{ end }}://{{ include "shipyard.name" . }}-api.{{ .Release.Namespace }}.svc:9000
{{- end -}}

{{- define "shipyard.airflowUrl" -}}
http://{{ include "shipyard.name" . }}-airflow.{{ .Release.Namespace }}.svc:8080
{{- end -}}

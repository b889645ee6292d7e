{{/* Each of these takes the root context with `component` added, and `backends` for a pod that talks to them. */}}

{{/* A Deployment, up to the pod's containers. */}}
{{- define "shipyard.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shipyard.metadata" . | nindent 2 }}
spec:
  replicas: {{ (get .Values .component).replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "shipyard.selector" . | nindent 6 }}
  template:
    {{- include "shipyard.pod" . | nindent 4 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "shipyard.selector" . | nindent 14 }}
{{- end -}}

{{/* A pod's template, up to its containers. */}}
{{- define "shipyard.pod" -}}
{{- $own := get .Values .component }}
{{- $annotations := deepCopy .Values.pods.annotations }}
{{- if .backends }}
{{- $_ := set $annotations "checksum/settings" (include "shipyard.settings" . | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- include "shipyard.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if .backends }}
  serviceAccountName: {{ include "shipyard.name" . }}-{{ .component }}
  {{- end }}
  automountServiceAccountToken: {{ and .backends (.Values.settings.kubernetes).in_cluster | default false }}
  {{- /* Their variables, such as SHIPYARD_API_PORT, would sit among the settings. */}}
  enableServiceLinks: false
  {{- /* The pause container is then process 1, and reaps what killed tasks leave behind. */}}
  shareProcessNamespace: true
  securityContext: {{ toJson .Values.pods.securityContext }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $own $field | default (get $.Values.pods $field) }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if .backends }}
    - {name: settings, configMap: {name: {{ include "shipyard.name" . }}-settings}}
    {{- end }}
    {{- with $own.tlsSecret }}
    - {name: tls, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- range concat .Values.extra.volumes (and .backends .Values.backends.volumes | default list) }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}

{{/* What all containers share. It ends inside `env`, for the caller to add to. */}}
{{- define "shipyard.container" -}}
{{- $own := get .Values .component }}
{{- $repository := required "image.repository must name an image built from Shipyard's Dockerfile" .Values.image.repository -}}
name: {{ .component }}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .backends }}
  - {name: settings, mountPath: /etc/shipyard-settings, readOnly: true}
  {{- end }}
  {{- if $own.tlsSecret }}
  - {name: tls, mountPath: /etc/shipyard-tls, readOnly: true}
  {{- end }}
  {{- range concat .Values.extra.volumeMounts (and .backends .Values.backends.volumeMounts | default list) }}
  - {{ toJson . }}
  {{- end }}
env:
  - {name: HOME, value: /tmp}
  {{- range .Values.extra.env }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* Takes an httpGet that needs nothing but the process. */}}
{{- define "shipyard.serverProbes" -}}
startupProbe: {httpGet: {{ toJson . }}, periodSeconds: 3, timeoutSeconds: 15, failureThreshold: 100}
readinessProbe: {httpGet: {{ toJson . }}, periodSeconds: 10, timeoutSeconds: 10}
livenessProbe: {httpGet: {{ toJson . }}, periodSeconds: 20, timeoutSeconds: 15, failureThreshold: 9}
{{- /* Requests still arrive until every proxy has heard that the pod is leaving. */}}
lifecycle: {preStop: {sleep: {seconds: 5}}}
{{- end -}}

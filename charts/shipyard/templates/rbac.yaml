{{- $name := include "shipyard.name" . }}
{{- range list "api" "worker" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "shipyard.metadata" (merge (dict "component" .) $) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- $kubernetes := .Values.settings.kubernetes | default dict }}
{{- if and .Values.rbac.create $kubernetes.in_cluster }}
{{- /* Releases of one name in two namespaces must not share what is outside their own. */}}
{{- $wide := printf "%s:%s" .Release.Namespace $name }}
{{- $statusNamespace := $kubernetes.status_namespace | default .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $wide }}-worker
  labels:
    {{- include "shipyard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  {{- if .Values.rbac.redeploy }}
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  - {apiGroups: [""], resources: [pods, persistentvolumes], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  {{- end }}
{{- $roles := dict "worker" (printf "%s-worker" $wide) }}
{{- if .Values.rbac.clusterAdmin }}
{{- $_ := set $roles "helm" "cluster-admin" }}
{{- end }}
{{- range $purpose, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $wide }}-{{ $purpose }}
  labels:
    {{- include "shipyard.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-worker, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $wide }}-status
  namespace: {{ $statusNamespace | quote }}
  labels:
    {{- include "shipyard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $kubernetes.status_name | default "deployment-status" | quote }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $wide }}-status
  namespace: {{ $statusNamespace | quote }}
  labels:
    {{- include "shipyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ $wide }}-status"}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-worker, namespace: {{ .Release.Namespace | quote }}}
  {{- /* The API publishes the status of an action that was stopped. */}}
  - {kind: ServiceAccount, name: {{ $name }}-api, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- $pod := merge (dict "component" "migration") . }}
{{- $ownUsers := ne ((.Values.settings.auth).mode | default "builtin") "keystone" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "shipyard.metadata" $pod | nindent 2 }}
  annotations:
    {{- /* It runs before anything else of the release exists, so it may refer to none of it. */}}
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    {{- include "shipyard.pod" $pod | nindent 4 }}
      restartPolicy: Never
      containers:
        - command:
            - sh
            - -ec
            - |
              shipyard migrate
              {{- if $ownUsers }}
              printenv ADMIN_PASSWORD | shipyard bootstrap admin --password-file -
              {{- end }}
              python -m shipyard_runtime.stack.prepare_airflow
          {{- include "shipyard.container" $pod | nindent 10 }}
            {{- if $ownUsers }}
            {{- include "shipyard.secretEnv" (list . (dict "ADMIN_PASSWORD" "adminPassword")) | indent 12 }}
            {{- end }}
            {{- include "shipyard.secretEnv" (list . (dict "AIRFLOW_ADMIN_PASSWORD" "airflowAdminPassword")) | indent 12 }}
            {{- include "shipyard.storeEnv" . | indent 12 }}
            {{- include "shipyard.airflowEnv" . | indent 12 }}

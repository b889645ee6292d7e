{{/* Takes the root context and a map from a variable's name to an entry of `secrets`. */}}
{{- define "shipyard.secretEnv" -}}
{{- $secrets := (first .).Values.secrets }}
{{- range $variable, $entry := last . }}
{{- $source := get $secrets $entry }}
{{- $advice := printf "secrets.name must name an existing Secret with the key %s; the chart has no default password or key" $source.key }}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ required $advice ($source.name | default $secrets.name) | quote }}, key: {{ $source.key | quote }}}
{{- end }}
{{- end -}}

{{/* The least with which Shipyard's settings load. */}}
{{- define "shipyard.storeEnv" -}}
{{- include "shipyard.secretEnv" (list . (dict
  "SHIPYARD_DATABASE_URL" "databaseUrl"
  "SHIPYARD_ENCRYPTION_KEYS" "encryptionKeys"
  "SHIPYARD_AIRFLOW__PASSWORD" "airflowServicePassword"
)) }}
- {name: SHIPYARD_AIRFLOW__URL, value: {{ include "shipyard.airflowUrl" . | quote }}}
- {name: SHIPYARD_AIRFLOW__USERNAME, value: shipyard}
{{- end -}}

{{/* For the pods that talk to the back ends. */}}
{{- define "shipyard.backendEnv" -}}
{{- include "shipyard.storeEnv" . }}
- {name: SHIPYARD_CONFIG, value: /etc/shipyard-settings/shipyard.yaml}
- {name: SHIPYARD_HOST_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
{{- with .Values.backends.env }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* Variables, not a file: the migration runs before the release has any ConfigMap. */}}
{{- define "shipyard.airflowEnv" -}}
{{- $secret := dict
  "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" "airflowDatabaseUrl"
  "AIRFLOW__CELERY__BROKER_URL" "brokerUrl"
  "AIRFLOW__API_AUTH__JWT_SECRET" "airflowJwtSecret"
  "AIRFLOW__API__SECRET_KEY" "airflowSecretKey"
  "AIRFLOW__CORE__FERNET_KEY" "airflowFernetKey"
}}
{{- $plain := dict
  "AIRFLOW_HOME" "/tmp/airflow"
  "AIRFLOW__CORE__EXECUTOR" "CeleryExecutor"
  "AIRFLOW__CORE__AUTH_MANAGER" "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
  "AIRFLOW__CORE__EXECUTION_API_SERVER_URL" (printf "%s/execution/" (include "shipyard.airflowUrl" .))
  "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST" (list (dict "name" "shipyard" "classpath" "operators.bundle.ShipyardBundle" "kwargs" dict))
  "AIRFLOW__FAB__CUSTOM_ROLES" (.Files.Get "airflow-roles.yaml" | fromYaml)
  "AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK" true
  "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_SERVER_HOST" "0.0.0.0"
  "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_SERVER_PORT" 8974
}}
{{- if .Values.worker.serveLogs }}
{{- /* A worker's host name is in no DNS. */}}
{{- $_ := set $plain "AIRFLOW__CORE__HOSTNAME_CALLABLE" "airflow.utils.net.get_host_ip_address" }}
{{- end }}
{{- if .Values.airflow.ingress.enabled }}
{{- $_ := set $plain "AIRFLOW__API__BASE_URL" (printf "https://%s" .Values.airflow.ingress.host) }}
{{- $_ := set $plain "AIRFLOW__FAB__COOKIE_SECURE" true }}
{{- end }}
{{- range $section, $options := .Values.airflowConfig }}
{{- range $option, $value := $options }}
{{- $variable := printf "AIRFLOW__%s__%s" $section $option | upper }}
{{- with get $secret $variable }}
{{- fail (printf "airflowConfig.%s.%s is a secret; give it through secrets.%s" $section $option .) }}
{{- end }}
{{- $_ := set $plain $variable $value }}
{{- end }}
{{- end }}
{{- include "shipyard.secretEnv" (list . $secret) }}
{{- range $variable, $value := $plain }}
- {name: {{ $variable }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
{{- end }}
{{- end -}}

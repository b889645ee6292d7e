{{- range $component, $port := dict "api" 9000 "airflow" 8080 }}
{{- $server := merge (dict "component" $component) $ }}
{{- $own := get $.Values $component }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shipyard.metadata" $server | nindent 2 }}
  {{- with $own.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "shipyard.selector" $server | nindent 4 }}
  ports:
    - name: {{ ternary "http" "https" (empty $own.tlsSecret) }}
      port: {{ $port }}
      targetPort: http
      {{- with $own.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- if $own.ingress.enabled }}
{{- $host := required (printf "%s.ingress.host is needed for an ingress" $component) $own.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "shipyard.metadata" $server | nindent 2 }}
  {{- with $own.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $own.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $own.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "shipyard.name" $ }}-{{ $component }}, port: {number: {{ $port }}}}
{{- end }}
{{- end }}

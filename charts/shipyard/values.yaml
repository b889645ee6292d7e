# docs/production.md explains these values.

image:
  # Required. Build it from the Dockerfile; no image is published.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The chart creates no Secret, and has no default password or key.
secrets:
  # Required. An existing Secret with the keys below. An entry with a `name` of its own is read from that Secret.
  name: ""
  databaseUrl: {key: database-url}
  encryptionKeys: {key: encryption-keys}
  adminPassword: {key: admin-password}
  brokerUrl: {key: broker-url}
  airflowDatabaseUrl: {key: airflow-database-url}
  airflowAdminPassword: {key: airflow-admin-password}
  airflowServicePassword: {key: airflow-service-password}
  airflowJwtSecret: {key: airflow-jwt-secret}
  airflowSecretKey: {key: airflow-secret-key}
  airflowFernetKey: {key: airflow-fernet-key}

# Shipyard's settings file. It goes into a ConfigMap, so give passwords and webhooks in backends.env.
settings:
  kubernetes:
    in_cluster: true

# For the API and the workers only: the back ends' passwords, CA files and etcd client files.
backends:
  env: []
  volumes: []
  volumeMounts: []

# For every pod, such as the database's CA.
extra:
  env: []
  volumes: []
  volumeMounts: []

rbac:
  create: true
  # Let the workers evict pods and delete nodes.
  redeploy: true
  # Make the workers cluster-admin, which `software: helm` needs in practice.
  clusterAdmin: false

# Each component also takes nodeSelector, tolerations and affinity, in place of those under `pods`.
api:
  replicas: 2
  # A kubernetes.io/tls Secret. With it the API serves only HTTPS.
  tlsSecret: ""
  service: {type: ClusterIP, annotations: {}}
  ingress: {enabled: false, host: "", className: "", tlsSecret: "", annotations: {}}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}

# Airflow's API server, which also serves its UI.
airflow:
  replicas: 2
  service: {type: ClusterIP, annotations: {}}
  ingress: {enabled: false, host: "", className: "", tlsSecret: "", annotations: {}}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

scheduler:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {memory: 1Gi}

worker:
  replicas: 2
  # Steps at once on each worker. An action runs one step at a time.
  concurrency: 4
  # Serve task logs to Airflow's UI. They go to the pod's output, and step logs to the store, either way.
  serveLogs: true
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

migration:
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {memory: 2Gi}

pods:
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}

disruptionBudgets:
  enabled: true

networkPolicy:
  enabled: false
  # Who may connect, as NetworkPolicy peers. An empty list admits nobody outside this release.
  apiFrom: []
  airflowFrom: []

# Airflow's options, by section.
airflowConfig:
  core:
    load_examples: false
  scheduler:
    scheduler_idle_sleep_time: 0.5
    # A step whose worker died resumes after this many seconds. The store fences an old copy that lives on.
    task_instance_heartbeat_timeout: 30
    task_instance_heartbeat_timeout_detection_interval: 2
    orphaned_tasks_check_interval: 10
    # Send again what the broker or a dying worker lost, for as long as it takes a worker to come back.
    task_queued_timeout: 60
    task_queued_timeout_check_interval: 10
    num_stuck_in_queued_retries: 10000
  workers:
    min_heartbeat_interval: 2
    execution_api_timeout: 30
    execution_api_retry_wait_max: 10
  celery:
    # Acknowledged when it starts, a step of many hours is never delivered again. Heartbeats find dead workers.
    task_acks_late: false
    task_logs_to_stdout: true
    operation_timeout: 10
    sync_parallelism: 1
    result_backend_sqlalchemy_engine_options: {pool_pre_ping: true}
  dag_processor:
    stale_bundle_cleanup_interval: 0

# The replies, for the OpenAPI document. Requests are described by their models. Tests hold real replies to these.
Status:
  description: An error (kind `status`) or the result of a validation (kind `Status`).
  type: object
  required: [kind, apiVersion, metadata, status, message, reason, details, code]
  properties:
    kind: {enum: [status, Status]}
    apiVersion: {enum: [v1.0, N/A]}
    metadata: &object {type: object}
    status: {enum: [Success, Failure]}
    message: &text {type: string}
    reason: *text
    code: {type: string, examples: [409 Conflict]}
    retry: &flag {type: boolean}
    details:
      type: object
      required: [errorCount, messageList]
      properties:
        errorType: *text
        errorCount: &integer {type: integer}
        messageList: {type: array, items: {$ref: "#/components/schemas/Message"}}
Message:
  type: object
  required: [message, error]
  properties:
    message: *text
    error: *flag
    kind: {const: ValidationMessage}
    name: &optional-text {type: [string, "null"]}
    level: {enum: [Error, Warning, Info]}
    diagnostic: *optional-text
    documents: &documents {type: array, items: {$ref: "#/components/schemas/DocumentName"}}
    source: *text
    file: *optional-text
    line: &optional-integer {type: [integer, "null"]}
DocumentName:
  type: object
  required: [schema, name]
  properties: {schema: *optional-text, name: *optional-text}

CollectionStatuses:
  type: array
  items:
    type: object
    required: [collection_name, base_version, base_revision, base_status, new_version, new_revision, new_status]
    properties:
      collection_name: *text
      base_version: *text
      base_revision: *integer
      base_status: {enum: [present, not present]}
      new_version: *text
      new_revision: *integer
      new_status: {enum: [unmodified, modified, created, deleted]}
Diff:
  type: object
  required: [added, removed, changed, nodes, charts]
  properties:
    added: *documents
    removed: *documents
    changed:
      type: array
      items:
        $ref: "#/components/schemas/DocumentName"
        required: [changes]
        properties:
          changes: {type: array, items: {type: object, required: [path], properties: {path: *text, old: {}, new: {}}}}
    nodes: &names {type: array, items: *text}
    charts: *names

ActionRequest:
  type: object
  required:
    [id, name, parameters, user, context_marker, dag_id, dag_execution_date, dag_status, committed_rev_id, retry_of,
     simulated]
  properties:
    id: &id {type: string, pattern: "^[0-9A-Z]{26}$"}
    name: *text
    parameters: *object
    user: *text
    context_marker: {type: string, format: uuid}
    dag_id: *text
    dag_execution_date: &iso-time {type: string, format: date-time}
    dag_status: {enum: [SCHEDULED, running, paused, success, failed]}
    committed_rev_id: *optional-integer
    retry_of: *optional-text
    simulated: *flag
CreatedAction:
  $ref: "#/components/schemas/ActionRequest"
  required: [timestamp, allow_intermediate_commits]
  properties:
    timestamp: {type: string, pattern: '^[0-9-]{10} [0-9:]{8}\.[0-9]{6}$'}
    allow_intermediate_commits: {type: [boolean, "null"]}
Action:
  $ref: "#/components/schemas/ActionRequest"
  required: [datetime, action_lifecycle, failure, steps, notes]
  properties:
    datetime: &db-time {type: string, pattern: '^[0-9-]{10} [0-9:]{8}\.[0-9]{6}\+00:00$'}
    action_lifecycle: {enum: [Processing, Paused, Complete, Failed]}
    failure: *optional-text
    notes: &notes {type: array, items: {$ref: "#/components/schemas/Note"}}
    steps:
      type: array
      items:
        type: object
        required: [id, index, state, failure, url, notes]
        properties:
          id: *text
          index: *integer
          state: &step-state {enum: [null, running, up_for_retry, success, skipped, failed, upstream_failed]}
          failure: *optional-text
          url: *text
          notes: *notes
Actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
ActionDetail:
  $ref: "#/components/schemas/Action"
  required: [validations, command_audit]
  properties:
    validations: {type: array, items: {$ref: "#/components/schemas/ActionValidation"}}
    command_audit: {$ref: "#/components/schemas/AuditEntries"}
ActionValidation:
  type: object
  required: [id, action_id, validation_name, details]
  properties: {id: *id, action_id: *id, validation_name: *text, details: *text}
AuditEntries:
  type: array
  items:
    type: object
    required: [id, action_id, command, detail, user, datetime]
    properties: {id: *id, action_id: *optional-text, command: *text, detail: *text, user: *text, datetime: *db-time}
Note:
  type: object
  required: [note_id, assoc_id, subject, sub_type, note_val, verbosity, note_timestamp, resolved_url_value]
  properties:
    note_id: *id
    assoc_id: *text
    subject: *text
    sub_type: *text
    note_val: *text
    verbosity: *integer
    note_timestamp: *db-time
    resolved_url_value: *optional-text
Step:
  type: object
  required:
    [id, task_id, state, failure, dag_id, run_id, operator, try_number, duration, execution_date, queued_dttm,
     start_date, end_date]
  properties:
    id: *text
    task_id: *text
    state: *step-state
    failure: *optional-text
    dag_id: *text
    run_id: *id
    operator: *text
    try_number: *integer
    duration: {type: [number, "null"]}
    execution_date: *iso-time
    queued_dttm: &optional-time {type: [string, "null"], format: date-time}
    start_date: *optional-time
    end_date: *optional-time
StepDetail:
  $ref: "#/components/schemas/Step"
  required: [index, notes]
  properties: {index: *integer, notes: *notes}

Workflow:
  type: object
  required: [workflow_id, dag_id, state, id, run_id, execution_date, start_date, end_date, external_trigger, conf]
  properties:
    workflow_id: *text
    dag_id: *text
    state: *text
    id: *id
    run_id: *id
    execution_date: *iso-time
    start_date: *iso-time
    end_date: *optional-time
    external_trigger: *flag
    conf: {type: object, required: [action], properties: {action: {$ref: "#/components/schemas/CreatedAction"}}}
Workflows:
  type: array
  items: {$ref: "#/components/schemas/Workflow", required: [dag_run_id], properties: {dag_run_id: *id}}
WorkflowDetail:
  $ref: "#/components/schemas/Workflow"
  required: [steps, sub_dags]
  properties:
    steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    sub_dags: {type: array, maxItems: 0}

Rollout:
  description: Times are seconds from the start of the rollout.
  type: object
  required: [result, makespan_s, elapsed_s, groups, nodes, gates]
  properties:
    result: {enum: [running, success, failed]}
    makespan_s: *integer
    elapsed_s: *integer
    groups:
      type: object
      additionalProperties:
        type: object
        required: [stage, nodes, start_s, end_s]
        properties: {stage: *text, nodes: *names, start_s: *optional-integer, end_s: *optional-integer}
    nodes:
      type: object
      additionalProperties:
        type: object
        required: [stage, reason, rack, tags, labels]
        properties: {stage: *text, reason: *optional-text, rack: *optional-text, tags: *names, labels: *object}
    gates:
      type: array
      items:
        type: object
        required: [kind, name, group, state, detail]
        properties: {kind: *text, name: *optional-text, group: *optional-text, state: *text, detail: *text}
Durations:
  type: object
  required: [defaults, nodes]
  properties:
    defaults: &seconds-by-phase {type: object, additionalProperties: *integer}
    nodes: {type: object, additionalProperties: *seconds-by-phase}
Approval:
  type: object
  required: [name, approved]
  properties: {name: *text, approved: *flag}
SignalUrls:
  type: object
  additionalProperties: {type: object, required: [url, curl], properties: {url: *text, curl: *text}}
Signal:
  type: object
  required: [status]
  additionalProperties: false
  properties: {status: {enum: [SUCCESS, FAILURE]}, id: {}, data: {}, reason: {}}
SignalReceipt:
  type: object
  required: [counted]
  properties: {counted: *flag}
Outputs: {type: object, additionalProperties: *object}

SiteStatuses:
  type: object
  minProperties: 1
  additionalProperties: false
  properties:
    nodes_provision_status:
      type: array
      items: {type: object, required: [hostname, status], properties: {hostname: *text, status: *text}}
    machines_powerstate:
      type: array
      items: {type: object, required: [hostname, power_state], properties: {hostname: *text, power_state: *text}}
User:
  type: object
  required: [name, roles]
  additionalProperties: false
  properties: {name: *text, roles: *names}
Users: {type: array, items: {$ref: "#/components/schemas/User"}}
Token:
  type: object
  required: [token]
  properties:
    token:
      type: object
      required: [expires_at, user, roles, catalog]
      properties:
        expires_at: *iso-time
        user: *object
        roles: &objects {type: array, items: *object}
        catalog: *objects
Versions:
  type: object
  additionalProperties: {type: object, required: [path, status], properties: {path: *text, status: *text}}
OpenApi: *object

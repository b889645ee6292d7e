# Every kind of gate, for the example site:
#   shipyard deploy examples/site examples/gates --simulate --speed 500
---
schema: shipyard/RolloutPolicy/v1
metadata:
  schema: metadata/Document/v1
  name: rollout-policy
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  groups:
    ntp-node:
      after:
        - sleep: {create_duration: 60, update_duration: 30, update_rollback_duration: 30, triggers: {image: v1}}
    control-nodes:
      after:
        - wait_condition: {name: control-ready, count: 3, timeout: 1800}
    compute-nodes-1:
      canary: 1
      max_unavailable: 50%
    compute-nodes-2:
      before:
        - approval: {name: go-rack02}
  after_software:
    - stack: smoke-test
---
schema: shipyard/Stack/v1
metadata:
  schema: metadata/Document/v1
  name: smoke-test
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  delete_afterwards: true
  timeout: 600
  parameters: {greeting: hello}
  template:
    heat_template_version: "2018-08-31"
    parameters:
      greeting: {type: string}
    resources:
      echo:
        type: OS::Heat::Value
        properties:
          value: {get_param: greeting}
    outputs:
      answer:
        value: {get_attr: [echo, value]}

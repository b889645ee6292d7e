# ntp-node ─► control-nodes ─┬─► compute-nodes-1
# monitoring-nodes           └─► compute-nodes-2
---
schema: shipyard/DeploymentStrategy/v1
metadata:
  schema: metadata/Document/v1
  name: deployment-strategy
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  groups:
    - name: ntp-node
      critical: true
      depends_on: []
      selectors:
        - node_names: [ntp01]
      success_criteria: {minimum_successful_nodes: 1}
    - name: monitoring-nodes
      critical: false
      depends_on: []
      selectors:
        - node_labels: ["role: monitoring"]
      success_criteria: {minimum_successful_nodes: 1}
    - name: control-nodes
      critical: true
      depends_on: [ntp-node]
      selectors:
        - node_tags: [control]
      success_criteria: {percent_successful_nodes: 100}
    - name: compute-nodes-1
      critical: false
      depends_on: [control-nodes]
      selectors:
        - {node_tags: [compute], rack_names: [rack01]}
      success_criteria: {percent_successful_nodes: 75}
    - name: compute-nodes-2
      critical: false
      depends_on: [control-nodes]
      selectors:
        - {node_tags: [compute], rack_names: [rack02]}
      success_criteria: {percent_successful_nodes: 75}
---
schema: shipyard/DeploymentConfiguration/v1
metadata:
  schema: metadata/Document/v1
  name: deployment-configuration
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  physical_provisioner:
    deployment_strategy: deployment-strategy
  armada:
    manifest: full-site

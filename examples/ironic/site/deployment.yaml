---
schema: deckhand/LayeringPolicy/v1
metadata: {schema: metadata/Control/v1, name: layers}
data: {layerOrder: [site]}
---
schema: shipyard/DeploymentConfiguration/v1
metadata:
  schema: metadata/Document/v1
  name: deployment-configuration
  storagePolicy: cleartext
  layeringDefinition: {layer: site}
data:
  physical_provisioner: {deployment_strategy: strategy}
  armada: {manifest: full-site}
---
schema: shipyard/DeploymentStrategy/v1
metadata: {schema: metadata/Document/v1, name: strategy, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data:
  groups:
    - name: workers
      critical: true
      depends_on: []
      selectors: [{node_labels: ["example.org/role: worker"]}]
      success_criteria: {percent_successful_nodes: 50}
---
schema: shipyard/RolloutPolicy/v1
metadata: {schema: metadata/Document/v1, name: policy, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data:
  groups:
    workers: {canary: 1}

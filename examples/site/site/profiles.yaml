# A node takes its tags and Kubernetes labels from its host profile.
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: ntp
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
    parentSelector: {profile: any-server}
    actions:
      - {method: merge, path: .}
data:
  metadata:
    tags: [ntp]
    owner_data: {role: ntp}
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: monitoring
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
    parentSelector: {profile: any-server}
    actions:
      - {method: merge, path: .}
data:
  metadata:
    tags: [monitoring]
    owner_data: {role: monitoring}
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: control
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
    parentSelector: {profile: any-server}
    actions:
      - {method: merge, path: .}
data:
  metadata:
    tags: [control]
    owner_data: {role: control, control-plane: enabled}
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: compute
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
    parentSelector: {profile: any-server}
    actions:
      - {method: merge, path: .}
data:
  metadata:
    tags: [compute]
    owner_data: {role: compute}

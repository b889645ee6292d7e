# The charts that are applied once the nodes are in.
---
schema: armada/Manifest/v1
metadata:
  schema: metadata/Document/v1
  name: full-site
  storagePolicy: cleartext
  layeringDefinition:
    layer: global
data:
  release_prefix: demo
  chart_groups: [platform]
---
schema: armada/ChartGroup/v1
metadata:
  schema: metadata/Document/v1
  name: platform
  storagePolicy: cleartext
  layeringDefinition:
    layer: global
data:
  sequenced: true
  chart_group: [time-sync, dashboard]
---
schema: armada/Chart/v1
metadata:
  schema: metadata/Document/v1
  name: time-sync
  storagePolicy: cleartext
  layeringDefinition:
    layer: global
data:
  chart_name: time-sync
  release: time-sync
  namespace: platform
  source: {type: git, location: "https://git.example.org/charts", subpath: time-sync, reference: v1}
  dependencies: []
  values:
    server: ntp01
---
schema: armada/Chart/v1
metadata:
  schema: metadata/Document/v1
  name: dashboard
  storagePolicy: cleartext
  layeringDefinition:
    layer: global
  substitutions:
    - src: {schema: deckhand/Passphrase/v1, name: database-password, path: .}
      dest: {path: .values.database, pattern: PASSWORD}
data:
  chart_name: dashboard
  release: dashboard
  namespace: platform
  source: {type: git, location: "https://git.example.org/charts", subpath: dashboard, reference: v1}
  dependencies: []
  values:
    database: postgresql://dashboard:PASSWORD@database/dashboard

---
schema: armada/Manifest/v2
metadata: {schema: metadata/Document/v1, name: full-site, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data: {release_prefix: site, chart_groups: [platform]}
---
schema: armada/ChartGroup/v2
metadata: {schema: metadata/Document/v1, name: platform, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data: {chart_group: [ingress]}
---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: ingress, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data:
  release: ingress
  namespace: ingress
  source: {type: git, location: "https://git.example.org/charts.git", reference: v1, subpath: ingress}
  values: {replicas: 2}

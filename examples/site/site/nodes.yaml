# The addresses are from a range that is reserved for documentation.
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: ntp01
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: ntp
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.11}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: mon01
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: monitoring
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.12}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: mon02
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: monitoring
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.13}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: ctl01
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: control
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.14}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: ctl02
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: control
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.15}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: ctl03
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: control
  metadata: {rack: rack03}
  addressing: [{network: oob, address: 192.0.2.16}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp11
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack01}
  addressing: [{network: oob, address: 192.0.2.17}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp12
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack01}
  addressing: [{network: oob, address: 192.0.2.18}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp13
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack01}
  addressing: [{network: oob, address: 192.0.2.19}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp14
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack01}
  addressing: [{network: oob, address: 192.0.2.20}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp21
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack02}
  addressing: [{network: oob, address: 192.0.2.21}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp22
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack02}
  addressing: [{network: oob, address: 192.0.2.22}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp23
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack02}
  addressing: [{network: oob, address: 192.0.2.23}]
---
schema: drydock/BaremetalNode/v1
metadata:
  schema: metadata/Document/v1
  name: cmp24
  storagePolicy: cleartext
  layeringDefinition:
    layer: site
data:
  host_profile: compute
  metadata: {rack: rack02}
  addressing: [{network: oob, address: 192.0.2.24}]

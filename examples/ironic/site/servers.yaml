# The addresses are from ranges that are reserved for documentation. Put in your own.
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: worker
  storagePolicy: cleartext
  layeringDefinition: {layer: site}
  substitutions:
    - src: {schema: deckhand/Passphrase/v1, name: bmc-password, path: .}
      dest: {path: .oob.credential}
data:
  oob: {type: ipmi, network: oob, account: admin, automated_clean: "true"}
  metadata:
    owner_data: {example.org/role: worker}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: worker01, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data:
  host_profile: worker
  metadata: {rack: rack01, boot_mac: "00:00:5e:00:53:01"}
  addressing: [{network: oob, address: 192.0.2.11}]
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: worker02, storagePolicy: cleartext, layeringDefinition: {layer: site}}
data:
  host_profile: worker
  metadata: {rack: rack01, boot_mac: "00:00:5e:00:53:02"}
  addressing: [{network: oob, address: 192.0.2.12}]

# What every server shares. It is abstract: only its children in site/profiles.yaml are rendered.
---
schema: drydock/HostProfile/v1
metadata:
  schema: metadata/Document/v1
  name: any-server
  storagePolicy: cleartext
  layeringDefinition:
    layer: global
    abstract: true
  labels: {profile: any-server}
  substitutions:
    - src: {schema: deckhand/Passphrase/v1, name: bmc-password, path: .}
      dest: {path: .oob.credential}
data:
  oob: {type: ipmi, network: oob, account: admin}
  metadata:
    owner_data: {example.org/managed: "true"}

# `shipyard render` hides these, and every value that substitution carries them into.
---
schema: deckhand/Passphrase/v1
metadata:
  schema: metadata/Document/v1
  name: bmc-password
  storagePolicy: encrypted
  layeringDefinition:
    layer: site
data: example-bmc-password
---
schema: deckhand/Passphrase/v1
metadata:
  schema: metadata/Document/v1
  name: database-password
  storagePolicy: encrypted
  layeringDefinition:
    layer: site
data: example-database-password

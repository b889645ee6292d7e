# Keep this file out of version control.
---
schema: deckhand/Passphrase/v1
metadata: {schema: metadata/Document/v1, name: bmc-password, storagePolicy: encrypted, layeringDefinition: {layer: site}}
data: your-bmc-password
---
schema: deckhand/Passphrase/v1
metadata: {schema: metadata/Document/v1, name: join-token, storagePolicy: encrypted, layeringDefinition: {layer: site}}
data: your-kubeadm-token

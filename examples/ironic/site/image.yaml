# A whole-disk image that has cloud-init, a container runtime, kubelet and kubeadm.
---
schema: shipyard/NodeImage/v1
metadata:
  schema: metadata/Document/v1
  name: worker
  storagePolicy: cleartext
  layeringDefinition: {layer: site}
  substitutions:
    - src: {schema: deckhand/Passphrase/v1, name: join-token, path: .}
      dest: {path: ".user_data.runcmd[0]", pattern: JOIN_TOKEN}
data:
  url: https://images.example.org/worker.qcow2
  checksum: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
  user_data:
    runcmd:
      - >-
        kubeadm join control.example.org:6443 --node-name <<node.name>> --token JOIN_TOKEN
        --discovery-token-ca-cert-hash sha256:HASH_OF_YOUR_CA

# The back ends of `shipyard standalone`. Give Ironic's password as SHIPYARD_IRONIC__PASSWORD.
provisioner: ironic
software: helm
ironic:
  url: https://ironic.example.org:6385
  username: admin
kubernetes:
  kubeconfig: /etc/kubernetes/admin.conf
  status_namespace: kube-system

"""Taking a node out of Kubernetes and etcd before it is wiped."""

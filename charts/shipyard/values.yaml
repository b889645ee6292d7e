rbac:
  create: true
  redeploy: true
  clusterAdmin: false
settings:
  kubernetes:
    in_cluster: true

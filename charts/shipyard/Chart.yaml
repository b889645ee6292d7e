apiVersion: v2
name: shipyard
description: Deploys bare-metal sites from YAML, group by group, and is safe to kill at any moment.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

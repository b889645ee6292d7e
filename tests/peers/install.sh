#!/usr/bin/env bash
# Installs the real peers outside the tree, once for each set of versions.
set -euo pipefail
peers=${SHIPYARD_PEERS:-$HOME/.cache/shipyard-peers}
bin=$(cd "$(dirname "$0")/../../.venv/bin" && pwd)

installed() { [ "$(cat "$peers/$1/.installed" 2>/dev/null)" = "${*:2}" ]; }

from_conda() {
  installed "$@" && return
  command -v micromamba >/dev/null || { echo "micromamba is needed to install $1; see docs/development.md" >&2; exit 1; }
  rm -rf "${peers:?}/$1"
  micromamba create --quiet --yes --prefix "$peers/$1" --channel conda-forge "${@:2}"
  echo "${*:2}" >"$peers/$1/.installed"
}

# Each OpenStack server gets its own environment: their requirements differ from ours and from each other's.
from_pypi() {
  installed "$@" && return
  "$bin/uv" venv --quiet --clear --python "$bin/python" "$peers/$1"
  "$bin/uv" pip install --quiet --compile-bytecode --python "$peers/$1/bin/python" "${@:2}"
  echo "${*:2}" >"$peers/$1/.installed"
}

mkdir -p "$peers"
from_conda kube kubernetes-server=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
from_pypi ironic ironic==39.0.0 sushy-tools==2.2.0
from_pypi keystone keystone==30.0.0
from_pypi heat openstack-heat==27.0.1

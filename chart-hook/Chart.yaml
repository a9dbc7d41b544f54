apiVersion: v2
name: upgrade-sweep
description: A Helm hook that safely removes the objects an operator's upgrade leaves behind
type: application
# Both follow the version in Cargo.toml.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.23.0-0"
keywords: [hook, cleanup, upgrade, kueue]
annotations:
  licenses: Apache-2.0

# What a cli-utils inventory lists, and then the inventory itself.
apiVersion: upgrade-sweep/v2
name: inventory
inventory:
  namespace: default
  name: inventory
  # strict: only objects that this inventory owns. adopt: also those with no owner. force-adopt: all.
  policy: strict
phases:
  - resource: deployments.apps
  - resource: services
  - resource: configmaps

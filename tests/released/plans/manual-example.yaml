apiVersion: upgrade-sweep/v1
name: shop-v1
gate:
  namespace: shop
  deployment: shop-operator
  oldTags: '^v?1\.'
phases:
  - resource: deployments.apps
    namespaces: [shop]
    labels: layout=v1,tier in (web,worker)
    propagation: Foreground
  - resource: services
    namespaces: [shop]
    match: '^shop-v1-'
    fields: {spec.type: '^ClusterIP$'}
  - resource: configmaps
    namespaces: [shop]
    names: [shop-cart, shop-stock]
references:
  - from: pods
    namespaces: [shop]
    to: configmaps
    paths:
      - spec.volumes[].configMap.name
      - spec.containers[].envFrom[].configMapRef.name

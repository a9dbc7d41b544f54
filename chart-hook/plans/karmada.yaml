# The components of the Karmada instance "karmada", in the order in which its operator removes them.
apiVersion: upgrade-sweep/v2
name: karmada
# Their controller is the Karmada object, which this plan does not remove.
allow: [controlled]
phases:
  - resource: deployments.apps
    names: [karmada-metrics-adapter]
    namespaces: &namespaces [karmada-system]
    labels: &managed app.kubernetes.io/managed-by=karmada-operator
  - {resource: services, names: [karmada-metrics-adapter], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-descheduler], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-scheduler], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-controller-manager], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-kube-controller-manager], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-webhook], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-webhook], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-search], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-search], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-aggregated-apiserver], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-aggregated-apiserver], namespaces: *namespaces, labels: *managed}
  - {resource: deployments.apps, names: [karmada-apiserver], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-apiserver], namespaces: *namespaces, labels: *managed}
  - {resource: statefulsets.apps, names: [karmada-etcd], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-etcd], namespaces: *namespaces, labels: *managed}
  - {resource: services, names: [karmada-etcd-client], namespaces: *namespaces, labels: *managed}

# What is never a leftover. An object must pass every selector of one entry.
# With `cause`, only while that resource has an object of the same name, or of the given one.
objects:
  - resource: nodes

  # Helm's release records.
  - {resource: secrets, labels: owner=helm, match: '^sh\.helm\.release\.'}
  - {resource: configmaps, labels: owner=helm, match: '^sh\.helm\.release\.'}

  # This product's own.
  - labels: app.kubernetes.io/name=upgrade-sweep
  - {resource: localqueues.kueue.x-k8s.io, labels: upgrade-sweep/forwarded=true}

  # What Kubernetes makes, with no owner, while it runs.
  - resource: events
  - resource: events.events.k8s.io
  - {resource: endpoints, cause: {resource: services}}
  - resource: ipaddresses.networking.k8s.io
  - resource: certificatesigningrequests.certificates.k8s.io
  - {resource: csinodes.storage.k8s.io, cause: {resource: nodes}}
  - resource: volumeattachments.storage.k8s.io
  - resource: storageversions.internal.apiserver.k8s.io
  - {resource: apiservices.apiregistration.k8s.io, labels: kube-aggregator.kubernetes.io/automanaged}
  - {resource: configmaps, match: '^kube-root-ca\.crt$'}
  - {resource: serviceaccounts, match: '^default$'}
  # Until Kubernetes 1.24.
  - {resource: secrets, match: '^default-token-[a-z0-9]{5}$'}
  # For a node that joins.
  - {resource: secrets, namespace: kube-system, match: '^bootstrap-token-'}
  # Any other Lease is an operator's, and stays when the operator goes.
  - {resource: leases.coordination.k8s.io, namespace: kube-node-lease, cause: {resource: nodes}}
  - resource: leases.coordination.k8s.io
    namespace: kube-system
    match: '^((kube-)?apiserver-.*|kube-scheduler|(kube|cloud)-controller-manager)$'
  - {resource: leasecandidates.coordination.k8s.io, namespace: kube-system}

  # What it makes just after it starts, or after its own upgrade.
  - labels: kubernetes.io/bootstrapping
  - {resource: namespaces, match: '^(default|kube-(system|public|node-lease))$'}
  - {resource: services, namespace: default, match: '^kubernetes$'}
  - {resource: endpointslices.discovery.k8s.io, namespace: default, match: '^kubernetes$'}
  - {resource: servicecidrs.networking.k8s.io, match: '^kubernetes$'}
  - {resource: priorityclasses.scheduling.k8s.io, match: '^system-'}
  - resource: configmaps
    namespace: kube-system
    match: '^(extension-apiserver-authentication|kube-apiserver-legacy-service-account-token-tracking)$'

  # What add-ons make as Pods, Nodes and namespaces come and go.
  - resource: ipamblocks.crd.projectcalico.org
  - resource: ipamhandles.crd.projectcalico.org
  - resource: blockaffinities.crd.projectcalico.org
  - resource: blockaffinities.projectcalico.org
  - resource: ciliumendpoints.cilium.io
  - resource: ciliumendpointslices.cilium.io
  - resource: ciliumidentities.cilium.io
  - resource: ciliumnodes.cilium.io
  - {resource: configmaps, match: '^(istio-ca-(root-cert|crl)|openshift-service-ca\.crt)$'}
  - {resource: secrets, namespace: kube-system, match: '\.node-password\.(k3s|rke2)$'}
  # A chart may use these names too, so they are ignored only on OpenShift.
  - resource: serviceaccounts
    match: '^(builder|deployer)$'
    cause: &openshift {resource: configmaps, name: openshift-service-ca.crt}
  - resource: secrets
    match: '^(builder|deployer|default)-(dockercfg|token)-[a-z0-9]{5}$'
    cause: *openshift
  - resource: rolebindings.rbac.authorization.k8s.io
    match: '^system:(deployers|image-builders|image-pullers)$'
    cause: *openshift

# Kubernetes' own labels, annotations, taints and finalizers. Not all under kubernetes.io are:
# Node Feature Discovery writes feature.node.kubernetes.io.
keys:
  - '^((alpha|beta|failure-domain\.beta|topology|kubectl|batch|service)\.)?kubernetes\.io/'
  - '^(node|node\.alpha|node\.cloudprovider|volumes|csi\.volume|kubeadm\.alpha)\.kubernetes\.io/'
  - '^(foregroundDeletion|orphan|customresourcecleanup\.apiextensions\.k8s\.io)$'
  # Those of autoscalers and Pod networks.
  - '^(ToBeDeletedByClusterAutoscaler|DeletionCandidateOfClusterAutoscaler|karpenter\.sh/disrupt(ed|ion))$'
  - '^(cluster-autoscaler\.kubernetes\.io|projectcalico\.org|(network|node)\.cilium\.io)/'

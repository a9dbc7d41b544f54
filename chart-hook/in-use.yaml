# The references of the `in-use` guard: the fields by which Kubernetes' own kinds name an object that
# they need. The binary and the chart both read this file, and tests/cluster/built_in_references.rs
# checks it against the API server's schema.
#
# These uses are not seen: by ReplicationControllers, PodTemplates, aggregated ClusterRoles and
# PodDisruptionBudgets, and through a paramRef with a selector, a Secret name with ${...}, a User subject
# or a default ServiceAccount that the Pod does not name. Pods do not hold a PodDisruptionBudget.

# The users that are in no namespace, which a phase with `allow: [cluster-wide-users]` does not read.
clusterScoped:
  - apiservices.apiregistration.k8s.io
  - clusterrolebindings.rbac.authorization.k8s.io
  - customresourcedefinitions.apiextensions.k8s.io
  - flowschemas.flowcontrol.apiserver.k8s.io
  - ingressclasses.networking.k8s.io
  - mutatingadmissionpolicybindings.admissionregistration.k8s.io
  - mutatingwebhookconfigurations.admissionregistration.k8s.io
  - persistentvolumes
  - resourceflavors.kueue.x-k8s.io
  - storageclasses.storage.k8s.io
  - validatingadmissionpolicybindings.admissionregistration.k8s.io
  - validatingwebhookconfigurations.admissionregistration.k8s.io
  - volumeattachments.storage.k8s.io
  - volumeattributesclasses.storage.k8s.io

references:
  # What a Pod's spec names. It is written out for Deployments, and the other workloads reuse it.
  - &config-maps
    from: deployments.apps
    to: configmaps
    sameNamespace: true
    under: spec.template.spec
    paths:
      - containers[].env[].valueFrom.configMapKeyRef.name
      - containers[].envFrom[].configMapRef.name
      - initContainers[].env[].valueFrom.configMapKeyRef.name
      - initContainers[].envFrom[].configMapRef.name
      - ephemeralContainers[].env[].valueFrom.configMapKeyRef.name
      - ephemeralContainers[].envFrom[].configMapRef.name
      - volumes[].configMap.name
      - volumes[].projected.sources[].configMap.name
  - &secrets
    from: deployments.apps
    to: secrets
    sameNamespace: true
    under: spec.template.spec
    paths:
      - containers[].env[].valueFrom.secretKeyRef.name
      - containers[].envFrom[].secretRef.name
      - initContainers[].env[].valueFrom.secretKeyRef.name
      - initContainers[].envFrom[].secretRef.name
      - ephemeralContainers[].env[].valueFrom.secretKeyRef.name
      - ephemeralContainers[].envFrom[].secretRef.name
      - imagePullSecrets[].name
      - volumes[].secret.secretName
      - volumes[].projected.sources[].secret.name
      - volumes[].csi.nodePublishSecretRef.name
      - volumes[].azureFile.secretName
      - volumes[].cephfs.secretRef.name
      - volumes[].cinder.secretRef.name
      - volumes[].flexVolume.secretRef.name
      - volumes[].iscsi.secretRef.name
      - volumes[].rbd.secretRef.name
      - volumes[].scaleIO.secretRef.name
      - volumes[].storageos.secretRef.name
  - &accounts
    from: deployments.apps
    to: serviceaccounts
    sameNamespace: true
    under: spec.template.spec
    paths: [serviceAccountName, serviceAccount]
  # A Pod has a DNS name only while the headless Service that its subdomain names exists.
  - &services
    from: deployments.apps
    to: services
    sameNamespace: true
    under: spec.template.spec
    paths: [subdomain]
  - &claims
    from: deployments.apps
    to: persistentvolumeclaims
    sameNamespace: true
    under: spec.template.spec
    paths:
      - volumes[].persistentVolumeClaim.claimName
      - volumes[].ephemeral.volumeClaimTemplate.spec.dataSource[kind=PersistentVolumeClaim].name
  # Unlike dataSource, dataSourceRef can name a claim of another namespace.
  - &source-claims
    from: deployments.apps
    to: persistentvolumeclaims
    under: spec.template.spec
    paths:
      - volumes[].ephemeral.volumeClaimTemplate.spec.dataSourceRef[kind=PersistentVolumeClaim].name
  - &volumes
    from: deployments.apps
    to: persistentvolumes
    under: spec.template.spec
    paths:
      - volumes[].ephemeral.volumeClaimTemplate.spec.volumeName
  - &storage-classes
    from: deployments.apps
    to: storageclasses.storage.k8s.io
    under: spec.template.spec
    paths:
      - volumes[].ephemeral.volumeClaimTemplate.spec.storageClassName
      - volumes[].ephemeral.volumeClaimTemplate.metadata.annotations["volume.beta.kubernetes.io/storage-class"]
  - &attributes-classes
    from: deployments.apps
    to: volumeattributesclasses.storage.k8s.io
    under: spec.template.spec
    paths:
      - volumes[].ephemeral.volumeClaimTemplate.spec.volumeAttributesClassName
  - &priority-classes
    from: deployments.apps
    to: priorityclasses.scheduling.k8s.io
    under: spec.template.spec
    paths: [priorityClassName]
  - &runtime-classes
    from: deployments.apps
    to: runtimeclasses.node.k8s.io
    under: spec.template.spec
    paths: [runtimeClassName]
  - &csi-drivers
    from: deployments.apps
    to: csidrivers.storage.k8s.io
    under: spec.template.spec
    paths:
      - volumes[].csi.driver
  - &nodes
    from: deployments.apps
    to: nodes
    under: spec.template.spec
    paths:
      - nodeName
  - &trust-bundles
    from: deployments.apps
    to: clustertrustbundles.certificates.k8s.io
    under: spec.template.spec
    paths:
      - volumes[].projected.sources[].clusterTrustBundle.name
  - &endpoints
    from: deployments.apps
    to: endpoints
    sameNamespace: true
    under: spec.template.spec
    paths:
      - volumes[].glusterfs.endpoints
  - &snapshots
    from: deployments.apps
    to: volumesnapshots.snapshot.storage.k8s.io
    under: spec.template.spec
    paths:
      - volumes[].ephemeral.volumeClaimTemplate.spec.dataSource[kind=VolumeSnapshot].name
      - volumes[].ephemeral.volumeClaimTemplate.spec.dataSourceRef[kind=VolumeSnapshot].name

  # Pods that have not finished. In a merge, the keys of the first map win.
  - <<:
      - &pod
        from: pods
        under: spec
        unless: {status.phase: '^(Succeeded|Failed)$'}
      - *config-maps
  - <<: [*pod, *secrets]
  - <<: [*pod, *accounts]
  - <<: [*pod, *services]
  - <<: [*pod, *claims]
  - <<: [*pod, *source-claims]
  - <<: [*pod, *volumes]
  - <<: [*pod, *storage-classes]
  - <<: [*pod, *attributes-classes]
  - <<: [*pod, *priority-classes]
  - <<: [*pod, *runtime-classes]
  - <<: [*pod, *csi-drivers]
  - <<: [*pod, *nodes]
  - <<: [*pod, *trust-bundles]
  - <<: [*pod, *endpoints]
  - <<: [*pod, *snapshots]

  # Jobs that have not finished.
  - <<:
      - &job
        from: jobs.batch
        unless: {'status.conditions[status=True].type': '^(Complete|Failed)$'}
      - *config-maps
  - <<: [*job, *secrets]
  - <<: [*job, *accounts]
  - <<: [*job, *services]
  - <<: [*job, *claims]
  - <<: [*job, *source-claims]
  - <<: [*job, *volumes]
  - <<: [*job, *storage-classes]
  - <<: [*job, *attributes-classes]
  - <<: [*job, *priority-classes]
  - <<: [*job, *runtime-classes]
  - <<: [*job, *csi-drivers]
  - <<: [*job, *nodes]
  - <<: [*job, *trust-bundles]
  - <<: [*job, *endpoints]
  - <<: [*job, *snapshots]

  # CronJobs, suspended ones too.
  - <<:
      - &cron-job
        from: cronjobs.batch
        under: spec.jobTemplate.spec.template.spec
      - *config-maps
  - <<: [*cron-job, *secrets]
  - <<: [*cron-job, *accounts]
  - <<: [*cron-job, *services]
  - <<: [*cron-job, *claims]
  - <<: [*cron-job, *source-claims]
  - <<: [*cron-job, *volumes]
  - <<: [*cron-job, *storage-classes]
  - <<: [*cron-job, *attributes-classes]
  - <<: [*cron-job, *priority-classes]
  - <<: [*cron-job, *runtime-classes]
  - <<: [*cron-job, *csi-drivers]
  - <<: [*cron-job, *nodes]
  - <<: [*cron-job, *trust-bundles]
  - <<: [*cron-job, *endpoints]
  - <<: [*cron-job, *snapshots]

  # ReplicaSets above zero. Those at zero are a Deployment's history.
  - <<:
      - &replica-set
        from: replicasets.apps
        unless: {spec.replicas: '^0$'}
      - *config-maps
  - <<: [*replica-set, *secrets]
  - <<: [*replica-set, *accounts]
  - <<: [*replica-set, *services]
  - <<: [*replica-set, *claims]
  - <<: [*replica-set, *source-claims]
  - <<: [*replica-set, *volumes]
  - <<: [*replica-set, *storage-classes]
  - <<: [*replica-set, *attributes-classes]
  - <<: [*replica-set, *priority-classes]
  - <<: [*replica-set, *runtime-classes]
  - <<: [*replica-set, *csi-drivers]
  - <<: [*replica-set, *nodes]
  - <<: [*replica-set, *trust-bundles]
  - <<: [*replica-set, *endpoints]
  - <<: [*replica-set, *snapshots]

  # DaemonSets.
  - {<<: *config-maps, from: daemonsets.apps}
  - {<<: *secrets, from: daemonsets.apps}
  - {<<: *accounts, from: daemonsets.apps}
  - {<<: *services, from: daemonsets.apps}
  - {<<: *claims, from: daemonsets.apps}
  - {<<: *source-claims, from: daemonsets.apps}
  - {<<: *volumes, from: daemonsets.apps}
  - {<<: *storage-classes, from: daemonsets.apps}
  - {<<: *attributes-classes, from: daemonsets.apps}
  - {<<: *priority-classes, from: daemonsets.apps}
  - {<<: *runtime-classes, from: daemonsets.apps}
  - {<<: *csi-drivers, from: daemonsets.apps}
  - {<<: *nodes, from: daemonsets.apps}
  - {<<: *trust-bundles, from: daemonsets.apps}
  - {<<: *endpoints, from: daemonsets.apps}
  - {<<: *snapshots, from: daemonsets.apps}

  # StatefulSets, at any replica count: one at zero still uses its claims.
  - {<<: *config-maps, from: statefulsets.apps}
  - {<<: *secrets, from: statefulsets.apps}
  - {<<: *accounts, from: statefulsets.apps}
  - {<<: *services, from: statefulsets.apps}
  - {<<: *claims, from: statefulsets.apps}
  - {<<: *source-claims, from: statefulsets.apps}
  - {<<: *volumes, from: statefulsets.apps}
  - {<<: *storage-classes, from: statefulsets.apps}
  - {<<: *attributes-classes, from: statefulsets.apps}
  - {<<: *priority-classes, from: statefulsets.apps}
  - {<<: *runtime-classes, from: statefulsets.apps}
  - {<<: *csi-drivers, from: statefulsets.apps}
  - {<<: *nodes, from: statefulsets.apps}
  - {<<: *trust-bundles, from: statefulsets.apps}
  - {<<: *endpoints, from: statefulsets.apps}
  - {<<: *snapshots, from: statefulsets.apps}
  - from: statefulsets.apps
    to: services
    sameNamespace: true
    paths: [spec.serviceName]
  - from: statefulsets.apps
    to: persistentvolumeclaims
    sameNamespace: true
    naming: statefulset-claim
    paths:
      - spec.volumeClaimTemplates[].metadata.name

  # Claims.
  - &claim-data-source
    from: persistentvolumeclaims
    to: persistentvolumeclaims
    sameNamespace: true
    paths:
      - spec.dataSource[kind=PersistentVolumeClaim].name
  - &claim-data-source-ref
    from: persistentvolumeclaims
    to: persistentvolumeclaims
    paths:
      - spec.dataSourceRef[kind=PersistentVolumeClaim].name
  - <<: &claim-snapshot
      from: persistentvolumeclaims
      to: volumesnapshots.snapshot.storage.k8s.io
      paths:
        - spec.dataSource[kind=VolumeSnapshot].name
        - spec.dataSourceRef[kind=VolumeSnapshot].name
    # Once it is filled, it no longer needs the snapshot.
    unless: {status.phase: '^Bound$'}
  - &claim-volume
    from: persistentvolumeclaims
    to: persistentvolumes
    paths: [spec.volumeName]
  - &claim-storage-class
    from: persistentvolumeclaims
    to: storageclasses.storage.k8s.io
    paths:
      - spec.storageClassName
      - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
  - &claim-attributes-class
    from: persistentvolumeclaims
    to: volumeattributesclasses.storage.k8s.io
    paths:
      - spec.volumeAttributesClassName
      - status.currentVolumeAttributesClassName
      - status.modifyVolumeStatus.targetVolumeAttributesClassName

  # A StatefulSet's claim templates name what a claim does.
  - <<:
      - &claim-template
        from: statefulsets.apps
        under: spec.volumeClaimTemplates[]
      - *claim-data-source
  - <<: [*claim-template, *claim-data-source-ref]
  - <<: [*claim-template, *claim-snapshot]
  - <<: [*claim-template, *claim-volume]
  - <<: [*claim-template, *claim-storage-class]
  - <<: [*claim-template, *claim-attributes-class]

  # Ingresses.
  - from: ingresses.networking.k8s.io
    to: services
    sameNamespace: true
    paths:
      - spec.defaultBackend.service.name
      - spec.rules[].http.paths[].backend.service.name
  - from: ingresses.networking.k8s.io
    to: secrets
    sameNamespace: true
    paths:
      - spec.tls[].secretName
  - from: ingresses.networking.k8s.io
    to: ingressclasses.networking.k8s.io
    paths:
      - spec.ingressClassName
      - metadata.annotations["kubernetes.io/ingress.class"]

  # ServiceAccounts. An item of `secrets` has a `namespace` field, which Kubernetes ignores.
  - from: serviceaccounts
    to: secrets
    sameNamespace: true
    paths:
      - secrets[].name
      - imagePullSecrets[].name

  # Role bindings.
  - from: rolebindings.rbac.authorization.k8s.io
    to: roles.rbac.authorization.k8s.io
    sameNamespace: true
    paths:
      - roleRef[kind=Role].name
  - &cluster-role
    from: rolebindings.rbac.authorization.k8s.io
    to: clusterroles.rbac.authorization.k8s.io
    paths:
      - roleRef[kind=ClusterRole].name
  - &subjects
    from: rolebindings.rbac.authorization.k8s.io
    to: serviceaccounts
    paths:
      - subjects[kind=ServiceAccount].name
  - {<<: *cluster-role, from: clusterrolebindings.rbac.authorization.k8s.io}
  - {<<: *subjects, from: clusterrolebindings.rbac.authorization.k8s.io}

  # The Services that the API server calls.
  - &webhooks
    from: validatingwebhookconfigurations.admissionregistration.k8s.io
    to: services
    paths:
      - webhooks[].clientConfig.service.name
  - {<<: *webhooks, from: mutatingwebhookconfigurations.admissionregistration.k8s.io}
  - from: apiservices.apiregistration.k8s.io
    to: services
    paths: [spec.service.name]

  # What the API server reads.
  - from: customresourcedefinitions.apiextensions.k8s.io
    to: services
    paths: [spec.conversion.webhook.clientConfig.service.name]
  # Only its policy says of which kind a binding's parameter is, so any ConfigMap of that name stays.
  - &parameters
    from: validatingadmissionpolicybindings.admissionregistration.k8s.io
    to: configmaps
    paths: [spec.paramRef.name]
  - {<<: *parameters, from: mutatingadmissionpolicybindings.admissionregistration.k8s.io}
  - from: validatingadmissionpolicybindings.admissionregistration.k8s.io
    to: validatingadmissionpolicies.admissionregistration.k8s.io
    paths: [spec.policyName]
  - from: mutatingadmissionpolicybindings.admissionregistration.k8s.io
    to: mutatingadmissionpolicies.admissionregistration.k8s.io
    paths: [spec.policyName]
  - from: flowschemas.flowcontrol.apiserver.k8s.io
    to: prioritylevelconfigurations.flowcontrol.apiserver.k8s.io
    paths: [spec.priorityLevelConfiguration.name]

  # What an ingress controller reads.
  - from: ingressclasses.networking.k8s.io
    to: configmaps
    paths:
      - spec.parameters[kind=ConfigMap].name

  # What a volume needs to be made, attached, changed or deleted.
  - {from: persistentvolumes, to: csidrivers.storage.k8s.io, paths: [spec.csi.driver]}
  - {from: persistentvolumes, to: storageclasses.storage.k8s.io, paths: [spec.storageClassName]}
  - {from: persistentvolumes, to: volumeattributesclasses.storage.k8s.io, paths: [spec.volumeAttributesClassName]}
  - {from: persistentvolumes, to: endpoints, paths: [spec.glusterfs.endpoints]}
  - {from: storageclasses.storage.k8s.io, to: csidrivers.storage.k8s.io, paths: [provisioner]}
  - {from: volumeattributesclasses.storage.k8s.io, to: csidrivers.storage.k8s.io, paths: [driverName]}
  - {from: volumeattachments.storage.k8s.io, to: csidrivers.storage.k8s.io, paths: [spec.attacher]}
  - {from: volumeattachments.storage.k8s.io, to: persistentvolumes, paths: [spec.source.persistentVolumeName]}

  # What a storage driver reads.
  - from: persistentvolumes
    to: secrets
    under: spec
    paths:
      - csi.controllerExpandSecretRef.name
      - csi.controllerPublishSecretRef.name
      - csi.nodeExpandSecretRef.name
      - csi.nodePublishSecretRef.name
      - csi.nodeStageSecretRef.name
      - azureFile.secretName
      - cephfs.secretRef.name
      - cinder.secretRef.name
      - flexVolume.secretRef.name
      - iscsi.secretRef.name
      - rbd.secretRef.name
      - scaleIO.secretRef.name
      - storageos.secretRef.name
  # The namespace of such a Secret can depend on the claim, so the name holds in every namespace.
  - from: storageclasses.storage.k8s.io
    to: secrets
    paths:
      - parameters["csi.storage.k8s.io/secret-name"]
      - parameters["csi.storage.k8s.io/provisioner-secret-name"]
      - parameters["csi.storage.k8s.io/controller-publish-secret-name"]
      - parameters["csi.storage.k8s.io/controller-expand-secret-name"]
      - parameters["csi.storage.k8s.io/controller-modify-secret-name"]
      - parameters["csi.storage.k8s.io/node-stage-secret-name"]
      - parameters["csi.storage.k8s.io/node-publish-secret-name"]
      - parameters["csi.storage.k8s.io/node-expand-secret-name"]
      - parameters["secretName"]
      - parameters["adminSecretName"]
      - parameters["userSecretName"]

  # Devices.
  - &device-claim-templates
    from: deployments.apps
    to: resourceclaimtemplates.resource.k8s.io
    sameNamespace: true
    under: spec.template.spec
    paths:
      - resourceClaims[].resourceClaimTemplateName
  - <<: [*pod, *device-claim-templates]
  - <<: [*job, *device-claim-templates]
  - <<: [*cron-job, *device-claim-templates]
  - <<: [*replica-set, *device-claim-templates]
  - {<<: *device-claim-templates, from: daemonsets.apps}
  - {<<: *device-claim-templates, from: statefulsets.apps}
  - &device-claims
    from: deployments.apps
    to: resourceclaims.resource.k8s.io
    sameNamespace: true
    under: spec.template.spec
    paths:
      - resourceClaims[].resourceClaimName
  - <<: [*pod, *device-claims]
  - <<: [*job, *device-claims]
  - <<: [*cron-job, *device-claims]
  - <<: [*replica-set, *device-claims]
  - {<<: *device-claims, from: daemonsets.apps}
  - {<<: *device-claims, from: statefulsets.apps}
  - &device-classes
    from: resourceclaims.resource.k8s.io
    to: deviceclasses.resource.k8s.io
    under: spec.devices.requests[]
    paths:
      - exactly.deviceClassName
      - firstAvailable[].deviceClassName
      # In v1beta1.
      - deviceClassName
  - <<: *device-classes
    from: resourceclaimtemplates.resource.k8s.io
    under: spec.spec.devices.requests[]

  # Kueue.
  - from: resourceflavors.kueue.x-k8s.io
    to: topologies.kueue.x-k8s.io
    paths: [spec.topologyName]
  # Not in a plan with a drain, which looks after the work by itself.
  - from: workloads.kueue.x-k8s.io
    to: localqueues.kueue.x-k8s.io
    sameNamespace: true
    paths: [spec.queueName]
    unless: {'status.conditions[status=True].type': '^Finished$'}

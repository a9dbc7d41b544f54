---
# Source: upgrade-sweep/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "demo-upgrade-sweep"
  namespace: "ops"
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
automountServiceAccountToken: false


---
# Source: upgrade-sweep/templates/plan.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "demo-upgrade-sweep-plan-f4cb57ee"
  namespace: "ops"
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  annotations:
    checksum/job: e62d06877ca9e0b5b9e89c8bcd5ed3f403201e88010d80aeb4ccaabb1f3bb121
data:
  gpustack-v0.5.yaml: |
    # The Kueue objects that the GPUStack Operator leaves behind when it is upgraded from v0.5.x.
    apiVersion: upgrade-sweep/v1
    name: gpustack-v0.5
    # A Cohort controls its queues, which go even if a live queue keeps the Cohort.
    allow: [controlled]
    gate:
      namespace: gpustack-system
      # The worker's name follows the release's name. Its labels do not.
      labels:
        app.kubernetes.io/part-of: gpustack-operator
        app.kubernetes.io/component: operator
      oldTags: '^v?0\.[0-5]\b'
    names:
      # v0.5.x put the CPU and memory of a unit in every name: gpustack--generic-ln-x64-1c-2g.
      old: '^gpustack--.*-[0-9]+c-[0-9]+g'
      # Later versions spell out the OS. A device's name may still look like "-910c-64g".
      current: '^gpustack--.*-(linux|windows)-[a-z0-9]+(-[0-9]+[cd])?(-fnv64-[0-9a-f]{16})?$'
    phases:
      - resource: localqueues.kueue.x-k8s.io
        nameFrom: spec.clusterQueue
      - resource: clusterqueues.kueue.x-k8s.io
        drain: kueue
        # Later versions count shares and slices of a device differently.
        changedResources: '\.(shared|sliced)'
        # For each system and architecture: a pool of CPUs, and a pool of whole devices.
        # No rule matches a sliced pool, whose name ends in -<n>s: it has no successor.
        successors:
          - match: '^gpustack--.+-ln-x64-[0-9]+c-[0-9]+g(-[0-9]+g)?$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=linux, kubernetes.io/arch=amd64,
              feature.gpustack.ai/acceleratable=false
          - match: '^gpustack--.+-ln-x64-[0-9]+c-[0-9]+g(-[0-9]+g)?--(?<device>.+)-[0-9]+d$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=linux, kubernetes.io/arch=amd64,
              feature.gpustack.ai/acceleratable=true, acceleratable.feature.gpustack.ai/${device}=true
          - match: '^gpustack--.+-ln-a64-[0-9]+c-[0-9]+g(-[0-9]+g)?$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=linux, kubernetes.io/arch=arm64,
              feature.gpustack.ai/acceleratable=false
          - match: '^gpustack--.+-ln-a64-[0-9]+c-[0-9]+g(-[0-9]+g)?--(?<device>.+)-[0-9]+d$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=linux, kubernetes.io/arch=arm64,
              feature.gpustack.ai/acceleratable=true, acceleratable.feature.gpustack.ai/${device}=true
          - match: '^gpustack--.+-wn-x64-[0-9]+c-[0-9]+g(-[0-9]+g)?$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=windows, kubernetes.io/arch=amd64,
              feature.gpustack.ai/acceleratable=false
          - match: '^gpustack--.+-wn-x64-[0-9]+c-[0-9]+g(-[0-9]+g)?--(?<device>.+)-[0-9]+d$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=windows, kubernetes.io/arch=amd64,
              feature.gpustack.ai/acceleratable=true, acceleratable.feature.gpustack.ai/${device}=true
          - match: '^gpustack--.+-wn-a64-[0-9]+c-[0-9]+g(-[0-9]+g)?$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=windows, kubernetes.io/arch=arm64,
              feature.gpustack.ai/acceleratable=false
          - match: '^gpustack--.+-wn-a64-[0-9]+c-[0-9]+g(-[0-9]+g)?--(?<device>.+)-[0-9]+d$'
            labels: >-
              resource.gpustack.ai/type=instancetypes, kubernetes.io/os=windows, kubernetes.io/arch=arm64,
              feature.gpustack.ai/acceleratable=true, acceleratable.feature.gpustack.ai/${device}=true
      - resource: cohorts.kueue.x-k8s.io
        optional: true
      - resource: resourceflavors.kueue.x-k8s.io
    references:
      - from: localqueues.kueue.x-k8s.io
        to: clusterqueues.kueue.x-k8s.io
        paths: [spec.clusterQueue]
      - from: clusterqueues.kueue.x-k8s.io
        to: cohorts.kueue.x-k8s.io
        paths: [spec.cohortName, spec.cohort]
      - from: clusterqueues.kueue.x-k8s.io
        to: resourceflavors.kueue.x-k8s.io
        paths:
          - spec.resourceGroups[].flavors[].name
          - spec.admissionChecksStrategy.admissionChecks[].onFlavors
      - from: cohorts.kueue.x-k8s.io
        to: cohorts.kueue.x-k8s.io
        paths: [spec.parentName, spec.parent]
      - from: cohorts.kueue.x-k8s.io
        to: resourceflavors.kueue.x-k8s.io
        paths:
          - spec.resourceGroups[].flavors[].name
    finalizers: [kueue.x-k8s.io/resource-in-use]
    staleNodeLabels:
      match: '\.z-|generic-ln-x64'
      remedy: Delete the <node>-gpustack-worker NodeFeature, and the worker reports the node again.
immutable: true


---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
rules:
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - clusterqueues
    verbs:
    - delete
    - list
    - patch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - cohorts
    verbs:
    - delete
    - list
    - patch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues
    verbs:
    - create
    - delete
    - list
    - patch
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - resourceflavors
    verbs:
    - delete
    - list
    - patch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - workloads
    verbs:
    - list
    - patch
---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "ops:demo-upgrade-sweep"
subjects:
  - kind: ServiceAccount
    name: "demo-upgrade-sweep"
    namespace: "ops"
---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
  namespace: gpustack-system
rules:
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - list
---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
  namespace: ops
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - create
  - apiGroups:
    - ""
    resourceNames:
    - upgrade-sweep-forwarding-1baeac9ec8
    resources:
    - configmaps
    verbs:
    - delete
    - list
    - patch
---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
  namespace: gpustack-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "ops:demo-upgrade-sweep"
subjects:
  - kind: ServiceAccount
    name: "demo-upgrade-sweep"
    namespace: "ops"
---
# Source: upgrade-sweep/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  name: ops:demo-upgrade-sweep
  namespace: ops
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "ops:demo-upgrade-sweep"
subjects:
  - kind: ServiceAccount
    name: "demo-upgrade-sweep"
    namespace: "ops"
---
# Source: upgrade-sweep/templates/job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: "demo-upgrade-sweep"
  namespace: "ops"
  labels:
    app.kubernetes.io/component: hook
    app.kubernetes.io/instance: demo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: upgrade-sweep
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: upgrade-sweep-0.1.0
  annotations:
    helm.sh/hook: post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 870
  ttlSecondsAfterFinished: 259200
  template:
    metadata:
      labels:
        app.kubernetes.io/component: hook
        app.kubernetes.io/instance: demo
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: upgrade-sweep
        app.kubernetes.io/version: 0.1.0
        helm.sh/chart: upgrade-sweep-0.1.0
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
        sidecar.istio.io/inject: "false"
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      serviceAccountName: "demo-upgrade-sweep"
      automountServiceAccountToken: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: upgrade-sweep
          image: "upgrade-sweep:0.1.0"
          imagePullPolicy: "IfNotPresent"
          env:
            - name: SWEEP_BACKUP
              value: "true"
            - name: SWEEP_BURST
              value: "0"
            - name: SWEEP_BUSY
              value: move
            - name: SWEEP_CONCURRENCY
              value: "16"
            - name: SWEEP_DRAIN_TIMEOUT
              value: 2m
            - name: SWEEP_DRY_RUN
              value: "false"
            - name: SWEEP_FAIL_ON_RESIDUE
              value: "true"
            - name: SWEEP_FINALIZER_GRACE
              value: 30s
            - name: SWEEP_LOG
              value: info
            - name: SWEEP_LOG_FORMAT
              value: text
            - name: SWEEP_MAX_BACKUP
              value: 64Mi
            - name: SWEEP_MAX_DELETES
              value: "250000"
            - name: SWEEP_PLAN
              value: /etc/upgrade-sweep/gpustack-v0.5.yaml
            - name: SWEEP_QPS
              value: "0"
            - name: SWEEP_STRIP_FINALIZERS
              value: "true"
            - name: SWEEP_TIMEOUT
              value: 4m30s
            - name: SWEEP_WAIT_FOR_WORKER
              value: "true"
            - name: SWEEP_WORKER_NAMESPACE
              value: gpustack-system
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 640Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: plan
              mountPath: /etc/upgrade-sweep
              readOnly: true
      volumes:
        - name: plan
          configMap:
            name: "demo-upgrade-sweep-plan-f4cb57ee"



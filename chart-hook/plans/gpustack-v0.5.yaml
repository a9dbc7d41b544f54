# The Kueue objects that the GPUStack Operator leaves behind when it is upgraded from v0.5.x.
apiVersion: upgrade-sweep/v2
name: gpustack-v0.5
# One pool that is stuck does not hold the others.
allow: [unfinished-phase]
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
    # A team's own LocalQueue, from Helm or Git, must not hold an old pool. It is forwarded.
    allow: [controlled, helm-managed]
  - resource: clusterqueues.kueue.x-k8s.io
    # Every current queue has this label. An admin's own InstanceType can give one an old name.
    except: {labels: feature.gpustack.ai/acceleratable}
    drain: kueue
    # A Cohort controls its queues, which are deleted even if a live queue keeps the Cohort.
    allow: [controlled]
    # Later versions count a whole device as 1,600,000 credits of its maker.
    quotaUnits:
      alibabacloud.com/ppu: {resource: credits.gpustack.ai/thead, each: 1600000}
      amd.com/gpu: {resource: credits.gpustack.ai/amd, each: 1600000}
      cambricon.com/mlu: {resource: credits.gpustack.ai/cambricon, each: 1600000}
      huawei.com/npu: {resource: credits.gpustack.ai/ascend, each: 1600000}
      hygon.com/dcu: {resource: credits.gpustack.ai/hygon, each: 1600000}
      iluvatar.com/gpu: {resource: credits.gpustack.ai/iluvatar, each: 1600000}
      metax-tech.com/gpu: {resource: credits.gpustack.ai/metax, each: 1600000}
      mthreads.com/gpu: {resource: credits.gpustack.ai/mthreads, each: 1600000}
      nvidia.com/gpu: {resource: credits.gpustack.ai/nvidia, each: 1600000}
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
# After v0.7 the operator's chart adopts these, so a rollback would delete them with every queue.
keepCrds:
  - admissionchecks.kueue.x-k8s.io
  - clusterqueues.kueue.x-k8s.io
  - cohorts.kueue.x-k8s.io
  - localqueues.kueue.x-k8s.io
  - multikueueclusters.kueue.x-k8s.io
  - multikueueconfigs.kueue.x-k8s.io
  - provisioningrequestconfigs.kueue.x-k8s.io
  - resourceflavors.kueue.x-k8s.io
  - topologies.kueue.x-k8s.io
  - workloadpriorityclasses.kueue.x-k8s.io
  - workloads.kueue.x-k8s.io
staleNodeLabels:
  # A v0.5.x key holds the CPU, the system and the architecture: general.feature.gpustack.ai/amd-25-1-ln-x64.
  match: '\.z-|generic-ln-x64|gpustack\.ai/.+-(ln|wn)-(x64|a64)\b'
  remedy: Delete the <node>-gpustack-worker NodeFeature, and the worker reports the node again.

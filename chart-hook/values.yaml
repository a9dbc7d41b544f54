# A misspelt value, or "false" in quotes, fails the render.
# If a parent's values.schema.json forbids unknown keys, list this dependency's key there.
# Under --reuse-values, Helm ignores what a parent's values.yaml has newly added, and an old value that this
# chart has dropped fails its schema. Use --reset-then-reuse-values (Helm 3.14 and later).

# false renders nothing: no Job, no ServiceAccount and no RBAC.
enabled: true
# When the hook runs: a Helm event or a list of them, any but test. post-install and post-upgrade share a Job.
# Each other event has its own Job, whose name ends in the event if there are several.
# The gate waits only at post-install and post-upgrade. At other events an old tag still ends the run,
# if the worker is in the release's namespace.
# With post-delete in the list, Helm deletes each Job that succeeds. Helm 3.18 and later print the Job's log.
hook: post-upgrade

# What to remove: the name of a file in plans/, without ".yaml".
# "none" leaves only the hooks that a parent makes with the template "upgrade-sweep.hook".
# Empty means gpustack-v0.5 for this chart by itself or under gpustack-operator, and none under another parent.
plan: ""
# A plan of your own, as a string or a map. It goes through tpl, and wins over `plan`.
# It sees .Release, this chart's values and global. Reading another value fails the render, and the parent's
# name helper gives "upgrade-sweep" here. Write a literal {{ as {{ "{{" }}, and quote names such as "123" and "no".
# If users may replace the plan, write it as a string, since Helm would merge two maps.
# A plan with no phases renders no hook.
inlinePlan: null

# Print what would happen. The Job is then granted nothing but reads. Helm remembers the value.
dryRun: false
# The whole run: 90, 90s, 1m30s or 1.5m. Keep it below Helm's --timeout.
# The Job itself ends ten minutes later at most, even if Helm has stopped waiting.
timeout: 4m30s
# The gate: remove nothing until the new worker has rolled out.
waitForWorker: true
# Where the worker is. Empty means an inline plan's gate.namespace, else the release's namespace
# when this chart is a dependency, else the shipped plan's gate.namespace.
# Set it if the parent has a namespaceOverride.
workerNamespace: ""
# The worker's Deployment by name, in place of the plan's labels.
workerDeployment: ""
# Work that runs in an old queue. handover: it runs on, and all other work goes to the new queue.
# Or: move it to the new queue, evict it, wait for it to finish, or skip its pool.
busy: handover
# The schedule of a CronJob that checks on old work after a handover. "" is none.
# null means "*/10 * * * *" if busy is handover, and none otherwise.
# There is none under dryRun, or if the rights last only for the hook.
# If no run has left a record, a follow-up ends after a few small reads.
followUp: null
# Which removed LocalQueues are recreated on the new queue: used, all or none.
# none needs busy to be evict, wait or skip.
forward: used
# The new ClusterQueue by the name of the old one, in place of the plan's rule.
successors: {}
# How long a drain may go without progress.
drainTimeout: 2m
# How long a controller gets to release its own finalizer.
finalizerGrace: 30s
# Strip the plan's finalizers from unused orphans once the grace has passed.
stripFinalizers: true
# Fail the Job, and so the upgrade, when orphans remain.
failOnResidue: true
# A regex in place of the plan's names.old.
match: ""
# A regex for names that must stay.
protect: ""
# Refuse a run that would delete more objects than this.
maxDeletes: 250000
# Requests in flight at once.
concurrency: 16
# Requests a second. 0 is no limit.
qps: 0
# Requests that may be sent at once under qps. 0 is one second's worth.
burst: 0
# Save what will be deleted to Secrets in the release's namespace first.
backup: true
# Refuse a run whose backup would be larger than this, since it takes room in etcd.
maxBackup: 64Mi
# Path for the full JSON report. The root filesystem is read-only: use /dev/stdout.
report: ""
# The URL of a Prometheus Pushgateway, which gets the run's metrics.
pushgateway: ""
# A log filter, such as info or debug.
log: info
# text or json.
logFormat: text

# A parent chart's global.imageRegistry, global.imageNamespace and global.imagePullPolicy win over these.
# global.imageNamespace replaces the repository's path up to its last part.
# global.image.registry is used if the image has no registry otherwise, and global.hub if it has no path either.
image:
  # The registry's host. It replaces a host that `repository` starts with.
  registry: ""
  # The image's name.
  repository: upgrade-sweep
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image: sha256:...
  digest: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# Names, or maps with a name. They are added to global.imagePullSecrets.
imagePullSecrets: []

# The identity of the Job.
serviceAccount:
  # false uses the existing ServiceAccount `name`.
  create: true
  # Empty means the Job's name.
  name: ""
  # Annotations on a ServiceAccount that the chart creates.
  annotations: {}
# Its rights. Under dryRun they are only `list`.
rbac:
  # Grant the ServiceAccount what the plan needs. With false, that is up to you.
  create: true
  # How long the ServiceAccount, the RBAC and the plan exist: as long as the release, or only while the hook runs.
  # It is always "hook" if an event is pre-install, pre-upgrade, pre-rollback or post-delete.
  # A pre-delete Job has rights of its own, which last for the hook, so it runs even after a failed install.
  # With create: false, it shares the other events' ServiceAccount.
  lifetime: release

# The Job's name. Empty means <release>-<chart name or alias>.
fullnameOverride: ""
# Labels on every object, the Pod included. Empty means the parent's global.commonLabels.
commonLabels: {}
# Annotations on the Job, such as helm.sh/hook-weight.
jobAnnotations: {}
# Labels on the Pod. The chart adds the opt-out of Istio's and Linkerd's sidecars.
podLabels: {}
# Annotations on the Pod.
podAnnotations: {}
# How long a finished Job and its log stay, unless the next upgrade comes first. Three days.
# A very short time can delete the Job before Helm has seen it finish.
ttlSecondsAfterFinished: 259200

# The memory limit has room for maxDeletes orphans with a backup of maxBackup.
# A quota on limits.cpu admits no Pod without one. The run uses one thread, so this does not slow it.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    cpu: "1"
    memory: 640Mi
# Avoid labels that the release itself puts on nodes: the Pod would stay Pending without them.
# While this is the default, the parent's global.nodeSelector is added at post-install and post-upgrade.
nodeSelector:
  kubernetes.io/os: linux
# An operator often runs on the control plane, which may be all that a small cluster has.
# While this is the default, the parent's global.tolerations are added.
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
  - key: node-role.kubernetes.io/master
    operator: Exists
    effect: NoSchedule
  - key: CriticalAddonsOnly
    operator: Exists
# The Pod's affinity.
affinity: {}
# The Pod's priority class. Empty means the parent's global.priorityClassName at post-install and post-upgrade.
priorityClassName: ""
# Use the node's network, for a hook that runs while the cluster has no Pod network.
# The baseline and restricted Pod Security levels forbid it.
hostNetwork: false
# More variables for the container, such as HTTPS_PROXY. SWEEP_* names are refused: use the values above.
extraEnv: []
# The user comes from the image, so that a platform which assigns its own can do so.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# With podSecurityContext, this passes the restricted Pod Security level.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# KAI Scheduler queues that are labelled as retired. KAI itself lets a parent be deleted before its children.
apiVersion: upgrade-sweep/v2
name: kai-queues
phases:
  - resource: queues.scheduling.run.ai
    labels: retired=true
references:
  - from: queues.scheduling.run.ai
    to: queues.scheduling.run.ai
    paths: [spec.parentQueue]
  - from: podgroups.scheduling.run.ai
    to: queues.scheduling.run.ai
    paths: [spec.queue]

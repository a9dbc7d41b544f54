//! Every variable, with its default. `--help` and the parser both read this table.

pub const PREFIX: &str = "SWEEP_";

/// The name without the prefix, the default if there is one, and the meaning.
#[rustfmt::skip]
pub const VARIABLES: &[(&str, &str, &str)] = &[
    ("DRY_RUN", "false", "Print what would happen. Only reads."),
    ("TIMEOUT", "4m30s", "Limit for the whole run."),
    ("WAIT_FOR_WORKER", "true", "Wait until the new worker has rolled out."),
    ("WORKER_NAMESPACE", "", "Where the worker is, in place of the plan's namespace."),
    ("WORKER_DEPLOYMENT", "", "The worker by name, in place of the plan's labels."),
    ("BUSY", "handover", "For a queue with running work: handover, move, evict, wait or skip."),
    ("FORWARD", "used", "LocalQueues to point at the new queue: used, all or none."),
    ("FOLLOW_UP", "false", "Only look after an earlier handover. Deletes no orphan."),
    ("SUCCESSORS", "", "old=new,old2=new2: ClusterQueues, in place of the plan's rule."),
    ("DRAIN_TIMEOUT", "2m", "How long a drain or a write may go without progress."),
    ("FINALIZER_GRACE", "30s", "How long a controller gets to release its finalizer."),
    ("STRIP_FINALIZERS", "true", "Strip the plan's finalizers after the grace."),
    ("FAIL_ON_RESIDUE", "true", "Exit 1 if orphans remain."),
    ("MATCH", "", "A regex in place of the plan's names.old."),
    ("PROTECT", "", "A regex. Objects whose name matches are kept."),
    ("MAX_DELETES", "250000", "Refuse a run that would delete more."),
    ("CONCURRENCY", "16", "Requests in flight at most."),
    ("QPS", "0", "Requests a second at most; 0 is no limit."),
    ("BURST", "0", "Requests let through at once; 0 is one second's worth."),
    ("BACKUP", "true", "Save what will be deleted in Secrets first."),
    ("MAX_BACKUP", "64Mi", "Refuse a run whose backup would be larger."),
    ("PLAN", "", "Path of a plan file, or - for standard input."),
    ("REPORT", "", "Path for the full report, in JSON."),
    ("PUSHGATEWAY", "", "URL of a Prometheus Pushgateway, for the run's metrics."),
    ("LOG", "info", "A level, or a filter such as warn,upgrade_sweep=debug, which names each delete."),
    ("LOG_FORMAT", "text", "text or json."),
];

/// The part of `--help` that lists the variables.
pub fn help() -> String {
    let mut text = format!("{:<26}{:<9}\n", "Variables:", "Default:");
    for (name, default, meaning) in VARIABLES {
        let default = if default.is_empty() { "none" } else { default };
        text += &format!("  {PREFIX}{name:<18}{default:<9}{meaning}\n");
    }
    text
}

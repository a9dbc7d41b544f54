//! Every variable, with its default. `--help` and the parser both read this table.

pub const PREFIX: &str = "SWEEP_";

pub struct Variable {
    /// Without the prefix.
    pub name: &'static str,
    /// Empty where there is none.
    pub default: &'static str,
    pub meaning: &'static str,
}

const fn variable(name: &'static str, default: &'static str, meaning: &'static str) -> Variable {
    Variable { name, default, meaning }
}

#[rustfmt::skip]
pub const VARIABLES: &[Variable] = &[
    variable("DRY_RUN", "false", "Print what would happen. Only reads."),
    variable("TIMEOUT", "4m30s", "Limit for the whole run."),
    variable("WAIT_FOR_WORKER", "true", "Wait until the new worker has rolled out."),
    variable("WORKER_NAMESPACE", "", "Where the worker is, in place of the plan's namespace."),
    variable("WORKER_DEPLOYMENT", "", "The worker by name, in place of the plan's labels."),
    variable("BUSY", "evict", "For a queue with running work: evict, move, wait or skip."),
    variable("FORWARD", "", "LocalQueues to point at the new queue: used, all or none (used under move)."),
    variable("SUCCESSORS", "", "old=new,old2=new2: ClusterQueues, in place of the plan's rule."),
    variable("DRAIN_TIMEOUT", "2m", "How long a drain or a write may go without progress."),
    variable("FINALIZER_GRACE", "30s", "How long a controller gets to release its finalizer."),
    variable("STRIP_FINALIZERS", "true", "Strip the plan's finalizers after the grace."),
    variable("FAIL_ON_RESIDUE", "true", "Exit 1 if orphans remain."),
    variable("MATCH", "", "A regex in place of the plan's names.old."),
    variable("PROTECT", "", "A regex. Objects whose name matches are kept."),
    variable("MAX_DELETES", "250000", "Refuse a run that would delete more."),
    variable("CONCURRENCY", "16", "Requests in flight at most."),
    variable("QPS", "0", "Requests a second at most; 0 is no limit."),
    variable("BURST", "0", "Requests let through at once; 0 is one second's worth."),
    variable("BACKUP", "true", "Save what will be deleted in ConfigMaps first."),
    variable("MAX_BACKUP", "64Mi", "Refuse a run whose backup would be larger."),
    variable("PLAN", "", "Path of a plan file, in place of the built-in plan."),
    variable("REPORT", "", "Path for the full report, in JSON."),
    variable("PUSHGATEWAY", "", "URL of a Prometheus Pushgateway, for the run's metrics."),
    variable("LOG", "info", "A level, or a filter such as warn,upgrade_sweep=debug."),
    variable("LOG_FORMAT", "text", "text or json."),
];

/// The part of `--help` that lists the variables.
pub fn help() -> String {
    let mut text = format!("{:<26}{:<9}\n", "Variables:", "Default:");
    for Variable { name, default, meaning } in VARIABLES {
        let default = if default.is_empty() { "none" } else { default };
        text += &format!("  {PREFIX}{name:<18}{default:<9}{meaning}\n");
    }
    text
}

//! `--dry-run -`: previews each hook in the output of `helm template` against the current cluster.

use std::{io::Write, rc::Rc};

use super::hooks::Hook;
use crate::{
    cluster::{Budget, Connection},
    commands::{sweep, sweep::Report},
    engine::{Ending, Halt, Signals},
    output::LogFormat,
};

/// Returns the highest exit code. A hook's report file and its Pushgateway are for its Pod, and so
/// are left out.
pub async fn run(hooks: Vec<Hook>, format: LogFormat) -> u8 {
    let (mut signals, mut worst) = (Signals::listen(), 0);
    for Hook { title, namespace, mut settings, plan } in hooks {
        match format {
            LogFormat::Text => _ = writeln!(std::io::stdout(), "{title}:"),
            LogFormat::Json => tracing::info!("{title}"),
        }
        settings.dry_run = true;
        let budget = Rc::new(Budget::start(settings.timeout));
        let report = match plan {
            Ok(plan) => {
                let connection = Connection::find().map(|connection| match &*namespace {
                    "" => connection,
                    namespace => connection.in_namespace(namespace),
                });
                sweep::run(connection, &settings, &plan, &budget, &mut signals).await
            }
            Err(mistakes) => Report::unstarted("", &Ending::Halted(Halt::Invalid(mistakes))),
        };
        let publishing = report.publish(format, None, None, &budget);
        worst = worst.max(signals.listen_during(&budget, publishing).await);
        if worst > 128 {
            break;
        }
    }
    worst
}

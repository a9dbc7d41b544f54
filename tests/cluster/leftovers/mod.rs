//! `snapshot`, `leftovers`, and the preview of a chart's hooks.

mod changes;
mod convergence;
mod drafts;
mod noise;
mod previews;
mod releases;
mod snapshots;
mod unreadable;

use crate::released::helm::Helm;
use crate::scenario::*;
use crate::support::plane::process::Scratch;

impl Cluster {
    #[track_caller]
    fn snapshot(&self) -> String {
        let run = self.sweep().arg("snapshot").run();
        run.assert_exit(0).assert_no_writes();
        run.stdout
    }

    fn leftovers(&self, snapshot: impl AsRef<[u8]>) -> Outcome {
        self.leftovers_with(self.sweep(), snapshot)
    }

    #[track_caller]
    fn leftovers_with(&self, command: product::Sweep, snapshot: impl AsRef<[u8]>) -> Outcome {
        self.leftovers_with_flags(command, snapshot, &[])
    }

    /// A plan that it prints must pass `--check`.
    #[track_caller]
    fn leftovers_with_flags(
        &self,
        command: product::Sweep,
        snapshot: impl AsRef<[u8]>,
        flags: &[&str],
    ) -> Outcome {
        let folder = Scratch::new();
        let command = command.arg("leftovers").arg(folder.write("expected.json", snapshot));
        let run = flags.iter().fold(command, |command, flag| command.arg(flag)).run();
        run.assert_no_writes();
        if !run.stdout.is_empty() && !flags.contains(&"--release") {
            self.sweep().plan(&run.stdout).arg("--check").run().assert_exit(0);
        }
        run
    }

    /// Runs a shell script with `$HELM` and `$BINARY` set.
    fn shell_with_helm(&self, script: &str, variables: &[(&str, &str)]) -> Outcome {
        let helm = Helm::V3.folder().join("helm");
        let tools = [("HELM", helm.to_str().unwrap()), ("BINARY", product::BINARY)];
        self.shell(script, &[&tools, variables].concat())
    }
}

impl Outcome {
    /// The phases of the draft that are not commented out.
    fn phases(&self) -> Vec<Value> {
        items(&serde_yaml::from_str::<Value>(&self.stdout).unwrap()["phases"]).to_vec()
    }

    /// What the log names as left, in the draft's order.
    fn left(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| Some(line.split_once(" left: ")?.1)).collect()
    }
}

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

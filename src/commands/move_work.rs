//! The command `move`: lists the work that is still in old queues, or moves one piece of it.

use crate::{
    cluster::Stage,
    engine::{Context, Ending, Halt, Signals},
    kueue::{Mover, Target, Verdict},
};

pub struct Answer {
    /// The last line is the verdict.
    pub lines: Vec<String>,
    pub exit_code: u8,
}

impl From<Ending> for Answer {
    fn from(ending: Ending) -> Self {
        Self { lines: vec![ending.words()], exit_code: ending.exit_code(true) }
    }
}

/// With no target, it only lists. Only then may the namespace be left out.
pub async fn run(
    context: Context<'_>,
    signals: &mut Signals,
    target: Option<Target>,
    namespace: Option<&str>,
) -> Answer {
    let mut mover = match Mover::new(context, namespace) {
        Ok(mover) => mover,
        Err(halt) => return Ending::Halted(halt).into(),
    };
    let steps = async {
        mover.read().await?;
        match &target {
            Some(target) => mover.move_work(target).await,
            None => mover.list().await.map(Verdict::Moved),
        }
    };
    let mut ended = signals.unless_signalled(context.budget, steps).await;

    context.budget.enter(Stage::Shutdown);
    let problems = signals.listen_during(context.budget, mover.resume()).await;
    if let Some(problem) = problems.into_iter().next() {
        ended = Err(Ending::Halted(Halt::NotUndone(problem)));
    }
    let (verdict, exit_code) = match ended {
        Ok(Verdict::Moved(words)) => (words, 0),
        Ok(Verdict::NotMoved(why)) => (format!("not moved: {why}"), 1),
        Err(ending) => (ending.words(), ending.exit_code(true)),
    };
    mover.lines.push(verdict);
    Answer { lines: mover.lines, exit_code }
}

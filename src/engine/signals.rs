//! The signals that make a run shut down.

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Ending, Halt};
use crate::cluster::Budget;

pub struct Signals {
    streams: Vec<(u8, Signal)>,
    received: Option<u8>,
}

impl Signals {
    pub fn listen() -> Self {
        let kinds = [
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::hangup(),
            SignalKind::quit(),
        ];
        let listen = |kind: SignalKind| {
            (kind.as_raw_value() as u8, signal(kind).expect("these signals can be caught"))
        };
        Self { streams: kinds.map(listen).into(), received: None }
    }

    /// Drops `work` as soon as a signal comes.
    pub async fn unless_signalled<T>(
        &mut self,
        budget: &Budget,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Ending> {
        tokio::select! {
            biased;
            signal = self.next(budget) => Err(Ending::Interrupted(signal)),
            result = work => result.map_err(Ending::Halted),
        }
    }

    /// The number of the first signal. Later signals are ignored, since the shutdown is short.
    async fn next(&mut self, budget: &Budget) -> u8 {
        if self.received.is_some() {
            return std::future::pending().await;
        }
        let (_, index, _) =
            select_all(self.streams.iter_mut().map(|(_, stream)| Box::pin(stream.recv()))).await;
        let number = self.streams[index].0;
        tracing::warn!("signal {number}: stopping");
        budget.cut_short();
        *self.received.insert(number)
    }

    /// Lets `work` continue after a signal, but only for as long as the shutdown may take.
    pub async fn hurry_if_signalled<T>(
        &mut self,
        budget: &Budget,
        work: impl Future<Output = T>,
    ) -> (Option<T>, Option<u8>) {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => (Some(result), None),
            number = self.next(budget) => (tokio::time::timeout_at(budget.deadline(), work).await.ok(), Some(number)),
        }
    }

    /// For `work` that keeps to the budget by itself. A signal shortens that budget.
    pub async fn listen_during<T>(&mut self, budget: &Budget, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => result,
            _ = self.next(budget) => work.await,
        }
    }
}

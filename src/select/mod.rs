//! Pure: selectors, references, keep markers and inventories become the graph for `decide`.

mod decisions;
mod graph;
mod inventory;
mod keep_markers;
mod reduce;
mod selectors;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod world;

pub use self::{
    decisions::Decisions,
    graph::{GraphBuilder, PassState},
    reduce::Reducer,
};

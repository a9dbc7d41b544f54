//! The types that all other modules share: keys, resources, records and reasons.

mod contents;
mod detail;
mod field_change;
pub mod json;
mod key;
mod pattern;
mod quantity;
mod record;
mod resource;
mod stay_reason;

pub use self::{
    contents::*, detail::*, field_change::*, key::*, pattern::*, quantity::*, record::*,
    resource::*, stay_reason::*,
};

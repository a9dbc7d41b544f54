//! The words that all other modules share.

mod contents;
mod detail;
mod field_change;
mod key;
pub mod kueue;
mod pattern;
mod record;
mod resource;
mod stay_reason;
mod work;

pub use self::field_change::FieldChange;
pub use self::{
    contents::*, detail::*, key::*, pattern::*, record::*, resource::*, stay_reason::*, work::*,
};

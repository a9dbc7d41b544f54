//! The words that all other modules share.

mod field_change;
mod key;
pub mod kueue;
mod pattern;
mod record;
mod resource;
mod stay_reason;
mod work;

pub use self::field_change::FieldChange;
pub use self::{key::*, pattern::*, record::*, resource::*, stay_reason::*, work::*};

//! Growing and shrinking a job. Both objects are plain structs that the caller declares.

mod builtin;
mod callbacks;
mod decision;
mod resizer;
mod settings;
mod slot;

pub use builtin::*;
pub use callbacks::*;
pub use decision::*;
pub use resizer::*;
pub use settings::*;

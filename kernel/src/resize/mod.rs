//! Should this job grow, shrink or stay?
//!
//! A [`Resizer`] holds a job's size and paces and validates its changes; a [`ResizePolicy`]
//! suggests them. Everything is integer arithmetic on the arguments, so ranks that make the same
//! calls reach the same decisions without a broadcast. Every call takes constant time.
//!
//! ```
//! use schedlet::resize::*;
//!
//! let mut job = Resizer::new(2, &ResizerSettings::default())?;
//! let settings = ResizePolicySettings { max_nodes: Some(8), ..Default::default() };
//! let mut policy = BuiltinPolicy::new(ResizePolicyKind::Round, &settings)?;
//!
//! let decision = job.check(ResizeRequest::UsePolicy, &mut policy, 0)?;
//! assert_eq!((decision.outcome, decision.nodes), (ResizeOutcome::Expand, 2));
//! job.complete(decision.nodes, decision.processes, 0)?;
//! assert_eq!(job.nodes(), 4);
//! # Ok::<(), ResizeError>(())
//! ```

mod builtin;
mod damped;
mod decision;
mod error;
mod extent;
mod hooks;
mod policy;
mod resizer;
mod saved;
mod settings;

pub use builtin::{BuiltinPolicy, ResizePolicyKind};
pub use decision::{ResizeDecision, ResizeOutcome, ResizeReason};
pub use error::ResizeError;
pub use hooks::{ResizeGrant, ResizeHooks};
pub use policy::{NoPolicy, ResizeContext, ResizeOperation, ResizePolicy, ResizeSuggestion};
pub use resizer::{ResizeNext, ResizeRequest, Resizer};
pub use saved::{RESIZE_POLICY_STATE_BYTES, RESIZER_STATE_BYTES};
pub use settings::{ResizePolicySettings, ResizerSettings};

type Result<T> = core::result::Result<T, ResizeError>;

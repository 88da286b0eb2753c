//! BOINC's vocabulary: the tags of `plan_class_spec.xml`, the host of a scheduler request, and
//! the usage in a reply. The caller parses XML and matches regular expressions.

mod facts;
mod host;
mod numbers;
mod reply;
mod tags;

pub use facts::{BoincClasses, BoincFact, BoincGpuFact, gpu_kind, gpu_type_name};
pub use host::{BoincContext, BoincGpu, BoincHost, BoincOpencl, BoincWsl, Matcher};
pub use reply::{BoincReply, cautious_flops};
pub use tags::{BoincClass, BoincTag, TagError};

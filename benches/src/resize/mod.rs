//! The plain reference and workloads of [`schedlet::resize`].

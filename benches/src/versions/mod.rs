//! The plain reference and workloads of [`schedlet::versions`].

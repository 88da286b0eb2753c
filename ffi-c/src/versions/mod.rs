//! The C face of [`schedlet::versions`].

//! The C face of [`schedlet::resize`].

//! The C face of [`schedlet::cycles`].

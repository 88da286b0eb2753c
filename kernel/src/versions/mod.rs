//! Which version runs fastest on this host?

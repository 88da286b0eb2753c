//! Which step runs on which worker?

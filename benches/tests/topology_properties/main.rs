//! Topology against exhaustive search on tiny, random clusters. `TOPOLOGY_SEEDS` sets how many.

mod bookings;
mod evictions;
mod gangs;
mod lab;
mod zones;

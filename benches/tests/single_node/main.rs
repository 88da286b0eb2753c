//! A single node, against an exhaustive oracle, against a cluster, and in small scenarios.

mod cluster;
mod oracle;
mod properties;
mod scenarios;
mod site;
mod zones;

//! Fair shares, evictions and gangs, through the public interface.

mod arrangements;
mod churn;
mod gangs;
mod host;
mod matching;
mod properties;
mod scenarios;
mod site;
mod vectors;
mod workload;

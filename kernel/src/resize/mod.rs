//! Should this job grow, shrink or stay?

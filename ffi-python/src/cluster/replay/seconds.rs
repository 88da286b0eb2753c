//! Turns a cluster that counts Python's ticks into one that counts seconds.

use schedlet::{Cluster, Error, Order, Result, RoundSettings, Rules};

use crate::cluster::convert::TICKS_PER_SECOND;
use crate::cluster::limits::counts_ticks;
use crate::cluster::settings::{given_ageing, rescaled};
use crate::cluster::storage::Storage;

pub(super) fn whole_seconds(ticks: u64) -> u64 {
    ticks.div_ceil(TICKS_PER_SECOND)
}

/// The offset of passes is taken to count from `origin`.
pub(super) fn count_in_seconds(storage: &mut Storage, origin: u64) -> Result<()> {
    let (rules, settings) = (*storage.kernel().rules(), *storage.kernel().round_settings());
    let mut settings = rescaled(
        RoundSettings { ageing_ticks: given_ageing(&settings), ..settings },
        whole_seconds,
    );
    settings.period_offset_ticks += origin;
    if settings.order == Order::Multifactor {
        // Leaving the order forgets the last pass, whose time is in the other unit.
        settings.order = Order::Submission;
    }
    storage.call(|kernel, _| kernel.set_round_settings(&settings))?;
    storage.once(|kernel| {
        kernel.set_rules(&Rules { run_min_ticks: whole_seconds(rules.run_min_ticks), ..rules });
        rescale_limits(kernel)?;
        rescale_usage(kernel)
    })
}

fn rescale_limits(kernel: &mut Cluster<'_>) -> Result<()> {
    for id in Vec::from_iter(kernel.limits()) {
        let limit = kernel.limit(id)?.spec;
        if counts_ticks(limit.measure) {
            kernel.set_limit_max(id, limit.max / TICKS_PER_SECOND)?;
        }
    }
    Ok(())
}

fn rescale_usage(kernel: &mut Cluster<'_>) -> Result<()> {
    // All are read first, since a reading after a change ranks the whole tree again.
    let mut used = Vec::new();
    for id in Vec::from_iter(kernel.queues()) {
        match kernel.tree_standing(id) {
            Ok(it) if it.rank > 0 => used.push((id, it.usage / TICKS_PER_SECOND as f64)),
            Ok(_) | Err(Error::NoRounds) => {}
            Err(error) => return Err(error),
        }
    }
    used.into_iter().try_for_each(|(id, usage)| kernel.set_usage(id, usage))
}

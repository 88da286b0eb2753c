//! Holding the reasons that name a cap or a limit to the reference.

use schedlet::{JobId, Shortage, Wait, WaitReason};

use super::Simulation;
use crate::cluster::plain::round::Excess;
use crate::cluster::plain::{Cap, Owner};

fn saturated(count: u128) -> u64 {
    count.try_into().unwrap_or(u64::MAX)
}

impl Simulation<'_> {
    /// The answer for a job that waits because it, or a front ahead of it, would pass a cap.
    fn wait_for(&self, Excess { cap, used, asked }: Excess, front: Option<usize>) -> Wait {
        let (Cap { measure, resource, max, owner }, key) =
            (cap, Some(self.plain.key_of(cap.owner)));
        let (resource, used, asked) = (resource as u32, saturated(used), saturated(asked));
        let wait = Wait {
            shortage: Some(Shortage { measure, resource, limit: max, used, asked }),
            other_job: front.map(|front| self.plain.job(front).spec.key),
            ..Wait::default()
        };
        match owner {
            Owner::Limit(_) => Wait { reason: WaitReason::Limit, limit: key, ..wait },
            Owner::Queue(_) => Wait { reason: WaitReason::QueueCap, queue: key, ..wait },
        }
    }

    /// Call after a finished round.
    pub(super) fn check_capped_wait(&mut self, id: JobId, wait: Wait) {
        let job = id.slot() as usize;
        let names_a_cap = matches!(wait.reason, WaitReason::Limit | WaitReason::QueueCap);
        if self.plain.job(job).is_dormant() || self.rounds.booking(job).is_some() {
            return assert!(!names_a_cap, "{id:?} {wait:?}");
        }
        let restraints = self.rounds.restraints(&mut self.plain, job);
        let is_right = match (restraints.alone, wait.reason) {
            (_, WaitReason::Never) => !restraints.fits,
            (Some(excess), _) => wait == self.wait_for(excess, None),
            (None, WaitReason::LookBack) => self.rounds.settings.look_back > 0,
            _ if !restraints.fits => !names_a_cap,
            _ if !restraints.bars.is_empty() => {
                restraints.bars.iter().any(|&(front, it)| wait == self.wait_for(it, Some(front)))
            }
            (None, WaitReason::FailedStart) => true,
            _ if !names_a_cap => restraints.holding.is_empty(),
            // It may go by a plan, which asks for more than the minimums and meets fewer bookings.
            _ => restraints.uses.iter().any(|&(cap, least, most)| {
                let Shortage { used, asked, .. } = wait.shortage.expect("its numbers");
                (saturated(least)..=saturated(most)).contains(&used)
                    && used.checked_add(asked).is_none_or(|sum| sum > cap.max || sum == u64::MAX)
                    && wait
                        == self
                            .wait_for(Excess { cap, used: used.into(), asked: asked.into() }, None)
            }),
        };
        assert!(is_right, "{id:?} has the reason {wait:?}, but {restraints:?}");
        match wait.reason {
            _ if names_a_cap && wait.other_job.is_some() => self.count("waits behind a held front"),
            WaitReason::Limit => self.count("waits for a limit"),
            WaitReason::QueueCap => self.count("waits for a cap"),
            _ => {}
        }
    }
}

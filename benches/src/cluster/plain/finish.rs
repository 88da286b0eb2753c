//! Finishing a plan: sparing victims, the fairness test, and handing out what is left.

use schedlet::VictimReason;

use super::evict::is_improvement;
use super::matching::Terms;
use super::planner::{Attempt, Planner};
use super::{Grant, Victim};

/// Costs are rounded down, so a smaller gain than this could be no gain at all.
const ROUNDING: u64 = 16;

impl Planner<'_> {
    /// A gang that one member shrank and a later one evicts is named once.
    pub fn drop_needless_shrinks(&mut self) {
        self.plan.victims.retain(|victim| !victim.shrinks || self.plain.size(victim.job) > 0);
    }

    /// Spares victims from the last to the first. False if the plan fell apart in the process.
    pub fn spare_victims(&mut self, attempt: Attempt) -> bool {
        for index in (0..self.plan.victims.len()).rev() {
            let members: Vec<_> = self.plain.given_up(&self.plan.victims[index]).collect();
            let is_near = |&seat: &usize| {
                members.iter().any(|&(node, _)| node == self.plan.placements[seat].node)
            };
            let near = (0..self.seats.len()).filter(is_near);
            let near: Vec<_> = near.map(|seat| (seat, self.devices_of(seat))).collect();

            let mut reseat = |victim_is_gone: bool| {
                near.iter().for_each(|&(seat, _)| self.set_seated(seat, false));
                members.iter().for_each(|&member| self.plain.set_lifted(member, victim_is_gone));
                let fits = near.iter().all(|&(seat, devices)| {
                    let among = if victim_is_gone { devices } else { u64::MAX };
                    self.seat(seat, Terms { among, ..attempt.terms() })
                });
                fits && (victim_is_gone || !self.overdraws_a_pool())
            };
            if reseat(false) {
                self.plan.victims.remove(index);
            } else if !reseat(true) {
                return false;
            }
        }
        true
    }

    fn devices_of(&self, seat: usize) -> u64 {
        let placement = &self.plan.placements[seat];
        let is_held = |key| placement.grants.iter().any(|g| g.device.is_some_and(|d| d.key == key));
        let devices = self.plain.nodes[placement.node].room.devices.iter().enumerate();
        devices.map(|(slot, device)| u64::from(is_held(device.spec.key)) << slot).sum()
    }

    fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.plan.placements.iter().flat_map(|placement| &placement.grants)
    }

    fn overdraws_a_pool(&self) -> bool {
        self.grants()
            .any(|grant| grant.amount > 0 && self.plain.resources[grant.resource].left() < 0)
    }

    pub fn evicts_for_a_share(&self) -> bool {
        self.plan.victims.iter().any(|victim| victim.reason == VictimReason::FAIR_SHARE)
    }

    /// Whether the job's queue stays within its share, and gains more of it than others lose.
    pub fn brings_shares_nearer(&self) -> bool {
        let plain = &*self.plain;
        let (mut gain, mut loss) = (0, 0);
        for (queue, standing) in self.standings.iter().enumerate().filter(|(_, s)| s.weight > 0) {
            let is_own = queue == self.queue();
            let in_queue = |v: &&Victim| plain.job(v.job).spec.queue.slot() as usize == queue;
            let after = plain.cost(|resource| {
                let gone =
                    self.plan.victims.iter().filter(in_queue).flat_map(|v| plain.given_up(v));
                let lost =
                    gone.map(|(node, place)| plain.nodes[node].members[place].held(resource));
                let gained = self.grants().filter(|grant| is_own && grant.resource == resource);
                let kept = plain.queues[queue].allocation(resource).saturating_sub(lost.sum());
                kept.saturating_add(gained.map(|grant| grant.amount).sum())
            });
            let short_before = standing.share.saturating_sub(standing.cost);
            let short_after = standing.share.saturating_sub(after);
            if !is_own {
                loss += short_after.saturating_sub(short_before);
            } else if after <= standing.share {
                gain = short_before.saturating_sub(short_after);
            }
        }
        is_improvement(&plain.rules, gain.saturating_sub(ROUNDING), loss)
    }

    /// Gives each member in turn as much of its preferred amounts as is still free.
    pub fn top_up(&mut self, attempt: Attempt) {
        let mut seats: Vec<_> = (0..self.seats.len()).collect();
        seats.sort_by_key(|&seat| self.plan.placements[seat].member);
        for seat in seats {
            self.set_seated(seat, false);
            if !self.seat(seat, Terms { preferred: true, ..attempt.terms() }) {
                self.set_seated(seat, true);
            }
        }
    }
}

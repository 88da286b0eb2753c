//! Finishing a plan: sparing victims, and handing out what is left.

use super::Grant;
use super::matching::Terms;
use super::planner::{Attempt, Planner};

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

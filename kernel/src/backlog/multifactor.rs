//! The multifactor order. The jobs of a line all gain the same points from a pass, so a pass costs
//! what the lanes do, and not the jobs.

use super::ticket::{Age, Ticket};
use super::{Backlog, Filing, LINE_KINDS, Order, Precedence, Sleep};
use crate::Result;
use crate::state::{Spec, State};
use crate::storage::Link;

/// Where a priority of 0 lies among the 32 bits that a job's rank has.
const ZERO: i64 = 3 << 30;

/// A job's multifactor priority, term by term, as of the last pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Priority {
    /// The sum of the terms. The highest goes first.
    pub total: i64,
    /// The job's own points: its rank, with the sign turned round.
    pub own: i64,
    /// The points for its age.
    pub age: u32,
    /// The points for its queue's rank in Fair Tree.
    pub fair_share: u32,
}

impl Filing {
    /// The points for an age, if there were no most. Only differences between these count.
    fn points_until(&self, time: u64) -> u64 {
        let product = u128::from(self.age_weight) * u128::from(time);
        (product / u128::from(self.age_max_ticks.max(1))) as u64
    }
}

impl Backlog<'_> {
    #[inline]
    pub(super) fn last_pass(&self) -> u64 {
        self.fair_tree.last_pass.unwrap_or(0)
    }

    fn terms(&self, spec: &Spec, ticket: &Ticket, filing: &Filing) -> Result<(Priority, Age)> {
        let (pass, eligible) = (self.last_pass(), ticket.eligible());
        let (age, stage) = match pass.saturating_sub(eligible) {
            _ if filing.age_weight == 0 || filing.age_max_ticks == 0 => (0, Age::SETTLED),
            0 => (0, Age::YOUNG),
            ticks if ticks >= filing.age_max_ticks => (filing.age_weight, Age::SETTLED),
            _ => (
                filing.points_until(pass).wrapping_sub(filing.points_until(eligible)) as u32,
                Age::GAINING,
            ),
        };
        let fair_share = self.fair_tree.term(spec.queue, filing.fair_share_weight)?;
        let most = ZERO - 1 - i64::from(filing.age_weight) - i64::from(filing.fair_share_weight);
        let own = (-i64::from(spec.rank)).max(ZERO - i64::from(u32::MAX)).min(most);
        let total = own + i64::from(age) + i64::from(fair_share);
        Ok((Priority { total, own, age, fair_share }, stage))
    }

    pub fn priority(&self, state: &State<'_>, job: u32, filing: &Filing) -> Result<Priority> {
        Ok(self.terms(&state.jobs.rows.at(job)?.spec, self.ticket(job)?, filing)?.0)
    }

    #[inline(never)]
    pub(super) fn rank_by_points(&self, spec: &Spec, ticket: &Ticket) -> Result<(u64, Age)> {
        let (priority, age) = self.terms(spec, ticket, &self.filing)?;
        Ok((Precedence::standing_with(spec.priority, (ZERO - priority.total) as u32), age))
    }

    #[inline(always)]
    pub(super) fn points_of_queue(&self, queue: u32) -> Result<[u64; LINE_KINDS]> {
        if self.filing.order != Order::Multifactor {
            return Ok([0; 2]);
        }
        let points = u64::from(self.fair_tree.term(queue, self.filing.fair_share_weight)?);
        Ok([points, points.wrapping_add(self.filing.points_until(self.last_pass()))])
    }

    /// Gives the lanes the points of the last pass, and says whether they had older ones. Booked jobs
    /// must then be filed anew. First take out the jobs that have [come of age](Self::come_of_age).
    #[inline(never)]
    pub fn update_points(&mut self, state: &State<'_>) -> Result<bool> {
        self.fair_tree.rank(state)?;
        if core::mem::replace(&mut self.ranking, self.fair_tree.rankings) == self.fair_tree.rankings
        {
            return Ok(false);
        } else if self.filing.look_back > 0 {
            // A queue's lines gain at different rates, which reorders what is in view.
            return self.refile(state, self.filing).map(|()| true);
        }
        let mut last = None;
        while let Some(shape) = self.lines.shapes.next(last) {
            let row = self.lines.shapes.at_mut(shape)?;
            (row.sleep, row.urgency, last) = (Sleep::AWAKE, 0, Some(shape));
        }
        last = None;
        while let Some(class) = self.lanes.classes.next(last) {
            (self.lanes.classes.at_mut(class)?.fronts, last) = (Link::NONE, Some(class));
        }
        last = None;
        while let Some(lane) = self.lanes.rows.next(last) {
            let points = self.points_of_queue(self.lanes.rows.at(lane)?.queue)?;
            let row = self.lanes.rows.at_mut(lane)?;
            (row.points, row.front, last) = (points, Link::NONE, Some(lane));
            self.find_front(lane)?;
        }
        Ok(true)
    }
}

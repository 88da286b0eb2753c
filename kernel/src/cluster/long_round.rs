//! A round that goes on after the host has made room.

use super::Cluster;
use crate::round::{Round, RoundOptions};
use crate::state::{Mark, PlanBuffer};
use crate::{Error, Result};

/// Gathers a round from several calls, for a host that enlarges its tables and rows between them.
/// Rows that are enlarged must keep what they hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct LongRound {
    used: Mark,
    /// The last call's answer, without its rows, and with the jobs that all calls considered.
    so_far: Option<Round<'static>>,
}

impl LongRound {
    /// Adds to the rows what one more call decides. It fails with whatever interrupts that call.
    /// The options' budget is for all the calls together.
    pub fn go_on(
        &mut self,
        cluster: &mut Cluster<'_>,
        now: u64,
        options: &mut RoundOptions<'_>,
        rows: PlanBuffer<'_>,
    ) -> Result<()> {
        let before = self.so_far.map_or(0, |round| round.considered);
        let budget = options.budget.saturating_sub(before);
        if budget == 0 && options.budget > 0 {
            return Ok(());
        }
        let (score, judge) = (options.score.as_deref_mut(), options.judge.as_deref_mut());
        let options =
            RoundOptions { budget, score: score.map(|it| it as _), judge: judge.map(|it| it as _) };
        let mut rest = rows.after(self.used)?;
        let round = cluster.round_with(now, options, &mut rest)?;
        let (considered, interrupted) =
            (before.saturating_add(round.considered), round.interrupted);
        self.so_far =
            Some(Round { placements: &[], grants: &[], victims: &[], considered, ..round });
        for placement in rest.placements.iter_mut() {
            placement.first_grant += self.used.grants as u32;
        }
        self.used.placements += rest.placements.len();
        self.used.grants += rest.grants.len();
        self.used.victims += rest.victims.len();
        interrupted.map_or(Ok(()), Err)
    }

    /// The whole round, given the error that the host could not get past, if any. That fails the
    /// round only if nothing was decided, and otherwise interrupts it.
    pub fn outcome<'p>(&self, error: Option<Error>, rows: PlanBuffer<'p>) -> Result<Round<'p>> {
        let round = self.so_far.filter(|_| error != Some(Error::Internal));
        let round = round.ok_or(error.unwrap_or(Error::Internal))?;
        let (placements, grants, victims) = rows.before(self.used)?;
        Ok(Round { placements, grants, victims, interrupted: error, ..round })
    }
}

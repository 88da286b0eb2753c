//! How long a job is expected to run: as long as the last two of its owner did.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::TIME_MAX;
use crate::storage::{Column, Stack, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Runs {
    /// The last two run times, plus one; 0 for none yet.
    latest: [u64; 2],
    /// The same for the starts of jobs that have ended at a time which is not yet known.
    open: [u64; 2],
}

tables! {
    pub(crate) struct Estimates<'a>(owners: usize) {
        runs: Column<'a, Runs> = owners,
        /// The owners that have open runs.
        open: Stack<'a, u32> = owners,
    }
}

impl Estimates<'_> {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn learn(&mut self, owner: u32, run_time: u64) -> Result<()> {
        let latest = &mut self.runs.at_mut(owner)?.latest;
        *latest = [run_time + 1, if latest[0] == 0 { run_time + 1 } else { latest[0] }];
        Ok(())
    }

    /// Notes the end of a job, whose time [`Self::close`] will give.
    pub fn note_end(&mut self, owner: u32, started: u64) -> Result<()> {
        let open = &mut self.runs.at_mut(owner)?.open;
        *open = [started + 1, open[0]];
        if open[1] == 0 { self.open.push(owner).ok_or(crate::Error::Internal) } else { Ok(()) }
    }

    #[inline]
    pub fn close(&mut self, now: u64) -> Result<()> {
        while let Some(owner) = self.open.pop() {
            let [last, before] = core::mem::take(&mut self.runs.at_mut(owner)?.open);
            for started in [before, last].into_iter().filter_map(|it| it.checked_sub(1)) {
                self.learn(owner, now.saturating_sub(started))?;
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, owner: u32) {
        if let Some(runs) = self.runs.get_mut(owner as usize) {
            *runs = Runs::zeroed();
            self.open.retain_from(0, |&other| other != owner);
        }
    }

    pub fn save(&self, out: &mut Encoder<'_>, owners: impl Iterator<Item = u32>) -> Result<()> {
        let has_runs = |runs: &Runs| runs.latest[0] | runs.open[0] != 0;
        out.records(
            owners.filter(|&owner| self.runs.at(owner).is_ok_and(has_runs)),
            |out, owner| {
                self.runs.at(owner).map(|runs| _ = out.put(owner).put(runs.latest).put(runs.open))
            },
        )
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, exists: impl Fn(u32) -> bool) -> Result<()> {
        let mut last = None;
        input.records(|input| {
            let (owner, latest, open): (u32, [u64; 2], [u64; 2]) =
                (input.take()?, input.take()?, input.take()?);
            ensure(exists(owner) && last.replace(owner) < Some(owner))?;
            ensure(latest.iter().chain(&open).all(|&time| time <= TIME_MAX + 1))?;
            self.runs.at_mut(owner)?.latest = latest;
            open.iter()
                .rev()
                .filter_map(|it| it.checked_sub(1))
                .try_for_each(|started| self.note_end(owner, started))
        })
    }

    /// A rank that rises with a job's expected run time multiplied by its cost.
    pub fn rank(&self, owner: u32, time_limit: u64, cost: u64) -> Result<i32> {
        let limit = if time_limit == 0 { u64::MAX } else { time_limit };
        let expected = match self.runs.at(owner)?.latest {
            [0, _] => limit,
            [last, before] => last.midpoint(before).min(limit),
        };
        // The bits of positive floats are in their order.
        Ok((expected as f32 * cost as f32).to_bits().cast_signed())
    }
}

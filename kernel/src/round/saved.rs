//! What rounds remember, in a snapshot. Turns and sleep are left out: they only skip turns that
//! would come to nothing, so a round that is half done goes on to the same decisions.

use bytemuck::Zeroable;

use super::{Record, RoundSettings, Rounds};
use crate::backlog::{Order, Phase};
use crate::calendar::NEVER;
use crate::snapshot::{Decoder, Encoder, ensure, enumerations, record};
use crate::state::{JobState, State, TIME_MAX, Trait};
use crate::{Error, Result};

enumerations!(Order);
record!(RoundSettings {
    order,
    backfill,
    depth,
    preempt,
    starved_ticks,
    owed_ticks,
    retry_ticks,
    half_life_ticks,
    ageing_ticks,
    avoid_ticks,
    look_back,
    starts_max,
    evictions_max,
    overtake_limited,
    period_ticks,
    period_offset_ticks,
    age_weight,
    age_max_ticks,
    fair_share_weight,
});

impl Rounds<'_> {
    /// The least `Capacity::rounds` and `Capacity::bookings` that it can be loaded into.
    pub fn room_to_load(&self, state: &State<'_>) -> (bool, usize) {
        match self.is_active {
            true => (true, self.calendar.rows_to_load() as usize),
            false => (
                self.usage
                    .users(state)
                    .chain(self.backlog.fair_tree.debtors(state))
                    .next()
                    .is_some(),
                0,
            ),
        }
    }

    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.section(b"RNDS", |out| Ok(_ = out.put(self.settings).put(self.is_active)))?;
        out.section(b"USED", |out| self.usage.save(out, state))?;
        out.section(b"BILL", |out| self.backlog.fair_tree.save(out, state))?;
        if !self.is_active {
            return Ok(());
        }
        out.section(b"TCKT", |out| {
            out.records(state.jobs.rows.slots(), |out, job| self.save_job(out, job))?;
            self.backlog.save(out);
            Ok(())
        })?;
        out.section(b"CLDR", |out| self.calendar.save(out, state))?;
        out.section(b"AVOI", |out| self.avoidance.save(out, state))?;
        out.section(b"DEBT", |out| self.patience.save(out, state))?;
        out.section(b"RUNS", |out| self.estimates.save(out, state.queues.rows.slots()))?;
        out.section(b"PASS", |out| {
            out.put(self.progress).put(self.has_news).put(self.stakes.latest_start);
            Ok(())
        })
    }

    /// `has_room` says whether the cluster was made with room for rounds.
    pub fn load(
        &mut self,
        input: &mut Decoder<'_>,
        state: &mut State<'_>,
        has_room: bool,
    ) -> Result<()> {
        (self.settings, self.is_active) =
            input.section(b"RNDS", |it| Ok((it.take()?, it.take()?)))?;
        if self.is_active && !has_room {
            return Err(Error::NoRounds);
        }
        input.section(b"USED", |input| self.usage.load(input, state))?;
        input.section(b"BILL", |input| self.backlog.fair_tree.load(input, state))?;
        self.settings.check()?;
        ensure(
            self.backlog.fair_tree.last_pass.is_none()
                || (self.is_active && self.settings.order == Order::Multifactor),
        )?;
        // All that is filed or checked is worked out anew, which changes no answer.
        self.note_reshaped();
        if !self.is_active {
            return state.jobs.rows.slots().try_for_each(|job| check_needs_no_rounds(state, job));
        }
        input.section(b"TCKT", |input| {
            input.list(|input| {
                let mut jobs = state.jobs.rows.slots();
                jobs.try_for_each(|job| input.list(|input| self.load_job(input, state, job)))
            })?;
            self.backlog.load(input, state)
        })?;
        input.section(b"CLDR", |input| self.calendar.load(input, state))?;
        self.link_bookings()?;
        input.section(b"AVOI", |input| self.avoidance.load(input, state))?;
        input.section(b"DEBT", |input| self.patience.load(input, state))?;
        input.section(b"RUNS", |input| {
            self.estimates.load(input, |queue| state.queues.rows.is_live(queue))
        })?;
        input.section(b"PASS", |input| {
            (self.progress, self.has_news) = (input.take()?, input.take()?);
            self.stakes.latest_start = input.up_to(TIME_MAX)?.max(self.stakes.latest_start);
            self.progress.check(state)
        })?;
        self.turns.forget_all();
        self.turns.note_moving_up();
        Ok(())
    }

    fn save_job(&self, out: &mut Encoder<'_>, job: u32) -> Result<()> {
        let Record { waits_since, ticks, paused, resumed, serial, searches, slept_in: _ } =
            *self.records.at(job)?;
        // Adding one keeps "never" short.
        out.put(waits_since).put(ticks.wrapping_add(1)).put(paused).put(serial).put(searches);
        self.backlog.save_ticket(out, job)?;
        if resumed > 0 {
            out.put(resumed);
        }
        Ok(())
    }

    fn load_job(&mut self, input: &mut Decoder<'_>, state: &State<'_>, job: u32) -> Result<()> {
        let record = Record {
            waits_since: input.up_to(TIME_MAX)?,
            ticks: input.take::<u64>()?.wrapping_sub(1),
            paused: input.take()?,
            serial: input.take()?,
            searches: input.take()?,
            ..Record::zeroed()
        };
        ensure(record.ticks <= TIME_MAX || record.ticks == NEVER)?;
        *self.records.at_mut(job)? = record;
        let row = state.jobs.rows.at(job)?;
        if row.yields() && row.state() == JobState::RUNNING {
            self.stakes.add(job, row.started)?;
        }
        self.backlog.load_ticket(input, state, job)?;
        self.records.at_mut(job)?.resumed = input.up_to(state.now)?;
        Ok(())
    }

    /// Tells each booked job of its entry.
    fn link_bookings(&mut self) -> Result<()> {
        self.calendar.bookings().try_for_each(|(index, entry)| {
            let ticket = self.backlog.ticket(entry.job()?)?;
            ensure(ticket.phase() == Phase::FRESH && ticket.booking().is_none())?;
            self.backlog.set_booking(entry.job()?, Some(index))
        })
    }
}

/// Checks a job of a cluster that has never used rounds.
fn check_needs_no_rounds(state: &State<'_>, job: u32) -> Result<()> {
    let row = state.jobs.rows.at(job)?;
    let is_shrinking =
        row.state() == JobState::RUNNING && state.members(job)?.count() > row.size as usize;
    ensure(
        !is_shrinking
            && ![Trait::Submitted, Trait::Held, Trait::Suspended].iter().any(|&it| row.is(it)),
    )
}

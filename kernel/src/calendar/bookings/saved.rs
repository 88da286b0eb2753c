//! The calendar in a snapshot: stays, bookings and windows. Its timelines follow from those.

use bytemuck::Zeroable;

use super::{Claim, Moment, Terms};
use crate::calendar::timeline::{Hold, Kind};
use crate::calendar::{Calendar, NEVER, Span, Stay};
use crate::snapshot::{Decoder, Encoder, ensure, record};
use crate::state::{MemberRow, NodeId, Place, Placement, ResourceKind, State, TIME_MAX};
use crate::storage::{Id, Link, Table};
use crate::{Error, Result};

record!(Moment { time, sequence });
record!(Claim { urgency, since });
record!(Span { start, end });
record!(Stay { since, end });

/// The kinds of a window's parts, by their numbers in a snapshot.
const PARTS: [Kind; 3] = [Kind::AMOUNTS, Kind::NODE, Kind::HOMELESS];

impl Calendar<'_> {
    /// The least `Capacity::bookings` that it can be loaded into.
    pub fn rows_to_load(&self) -> u32 {
        self.rows_in_use().max(self.entries.rows.end())
    }

    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.list(|out| {
            state.placed_members().try_for_each(|it| Ok(_ = out.put(self.stay_of(it)?)))
        })?;
        // Entries with equal times keep their order if they are added in it.
        let by_time = &self.entries.by_time;
        let in_order = |root| core::iter::successors(by_time.first(root), |&it| by_time.after(it));
        let entries = in_order(self.entries.ends).chain(in_order(self.entries.starts));
        self.entries.rows.save(out, entries, |out, entry| self.save_entry(out, state, entry))?;
        let is_shared =
            |&place: &Place| self.timelines.holds_on(place).is_ok_and(|it| it.count() > 1);
        out.records((0..=state.nodes.rows.end()).map(Place).filter(is_shared), |out, place| {
            out.put(place.node()).all(self.timelines.holds_on(place)?.map(|(_, hold)| hold.entry));
            Ok(())
        })?;
        out.all(self.returns.nodes.iter()).put(self.returns.pools).put(self.must_rehouse);
        Ok(())
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &mut State<'_>) -> Result<()> {
        input.list(|input| {
            state.placed_members().try_for_each(|member| {
                let stay: Stay = input.take()?;
                ensure(stay.since <= TIME_MAX && (stay.since + 1..NEVER).contains(&stay.end))?;
                self.enter(state, member, stay)
            })
        })?;
        Table::load(
            self,
            |calendar| &mut calendar.entries.rows,
            input,
            |calendar, input| calendar.load_entry(input, state),
        )?;
        input.records(|input| {
            let place = input.take::<Option<u32>>()?.map_or(Place::POOLS, Place::of);
            self.timelines.reorder(place, input.items()?)
        })?;
        input.each(|input| {
            let node = input.take()?;
            ensure(node < state.nodes.rows.end() && self.returns.nodes.insert(node)?)
        })?;
        (self.returns.pools, self.must_rehouse) = (input.take()?, input.take()?);
        Ok(())
    }

    fn save_entry(&self, out: &mut Encoder<'_>, state: &State<'_>, entry: u32) -> Result<()> {
        let row = self.entry(entry)?;
        let terms = &row.terms;
        out.put(terms.job.get()).put(terms.span);
        if !terms.job.is_none() {
            out.put(terms.claim).put(terms.sequence);
            return out.records(self.seats(entry)?, |out, seat| {
                state.save_member(out.put(seat.node), seat)
            });
        }
        out.put(terms.key).put(terms.access).put(row.floats.is_set());
        out.records(self.entries.holds_of(entry)?, |out, hold| {
            let hold = self.timelines.holds.at(hold)?;
            let kind = PARTS.iter().position(|&kind| kind == hold.kind).ok_or(Error::Internal)?;
            state.save_grants(out.put(kind).put(hold.place.node()), &hold.member)
        })
    }

    fn load_entry(&mut self, input: &mut Decoder<'_>, state: &mut State<'_>) -> Result<u32> {
        let (job, span): (Option<u32>, Span) = (input.take()?, input.take()?);
        ensure(span.start < span.end)?;
        match job {
            Some(job) => self.load_booking(input, state, job, span),
            None => self.load_window(input, state, span),
        }
    }

    fn load_booking(
        &mut self,
        input: &mut Decoder<'_>,
        state: &mut State<'_>,
        job: u32,
        span: Span,
    ) -> Result<u32> {
        ensure(state.jobs.rows.is_live(job))?;
        let (spec, claim, sequence) = (state.jobs.rows.at(job)?.spec, input.take()?, input.take()?);
        let terms =
            Terms { span, claim, key: spec.key, sequence, job: Link::to(job), access: spec.access };
        let (entry, mut count) = (self.open_entry(&terms)?, 0);
        input.records(|input| {
            let node = input.take()?;
            ensure(state.nodes.rows.is_live(node))?;
            let seat = state.load_member(input, job, node)?;
            ensure(seat.number == count)?;
            count += 1;
            self.load_hold(state, entry, (Place::of(node), Kind::SEAT), &seat)?;
            if state.takes_from_pools(&seat)? {
                self.load_hold(state, entry, (Place::POOLS, Kind::SEAT), &seat)?;
            }
            Ok(())
        })?;
        ensure(count == state.requests.rows.at(spec.request)?.size).map(|()| entry)
    }

    fn load_window(
        &mut self,
        input: &mut Decoder<'_>,
        state: &mut State<'_>,
        span: Span,
    ) -> Result<u32> {
        let terms = Terms { span, key: input.take()?, access: input.take()?, ..Terms::zeroed() };
        let (entry, floats) = (self.open_entry(&terms)?, input.take::<bool>()?);
        self.entries.rows.at_mut(entry)?.floats = floats.into();
        input.records(|input| {
            let kind = *PARTS.get(input.take::<usize>()?).ok_or(Error::SnapshotInconsistent)?;
            let node: Option<u32> = input.take()?;
            ensure(match (kind, node) {
                (Kind::HOMELESS, Some(node)) => floats && node < state.nodes.rows.end(),
                (_, Some(node)) => {
                    state.nodes.rows.is_live(node) && !(floats && kind == Kind::NODE)
                }
                (_, None) => kind == Kind::AMOUNTS,
            })?;
            let on_node =
                Placement { node: NodeId::new(node.unwrap_or(0), 0), ..Placement::default() };
            let home = node.filter(|_| kind != Kind::HOMELESS);
            let part = state.load_spelled(input, 0, &on_node, home)?;
            let mut held = part.held();
            while let Some(grant) = held.next(state)? {
                let own = state.resources.kind(grant.resource)?;
                let is_at_home =
                    if node.is_some() { !own.is_pool() } else { own == ResourceKind::POOL };
                ensure(is_at_home && kind != Kind::NODE)?;
            }
            self.load_hold(state, entry, (node.map_or(Place::POOLS, Place::of), kind), &part)
        })?;
        ensure(span.end <= TIME_MAX).map(|()| entry)
    }

    fn load_hold(
        &mut self,
        state: &State<'_>,
        entry: u32,
        (place, kind): (Place, Kind),
        member: &MemberRow,
    ) -> Result<()> {
        self.timelines.holds.check_room(1).or(Err(Error::BookingsFull))?;
        if kind != Kind::HOMELESS {
            return self.add_hold(state, entry, (place, kind), member);
        }
        let row = self.entries.rows.at_mut(entry)?;
        let Terms { span, access, .. } = row.terms;
        let hold = Hold { member: *member, span, place, kind, entry, access, ..Hold::zeroed() };
        self.entries.of_entry.push(&mut row.holds, self.timelines.holds.insert(hold)?)
    }
}

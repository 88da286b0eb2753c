//! Taking in a job that already runs, as after the host restarts.

use super::Cluster;
use crate::matching::{Basis, Extent, Tightest, assign, for_each_grant};
use crate::state::{
    GANG_MAX, Job, JobId, NodeId, Placement, PlanBuffer, State, TOTAL_MAX, Trial, Unpacker,
};
use crate::storage::bit;
use crate::{Error, Result};

/// Where one member of a running job is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seat {
    /// Its node.
    pub node: NodeId,
    /// A bit for the position of each device that it holds; 0 to let the kernel choose.
    pub devices: u64,
    /// The index of the alternative that it runs as.
    pub alternative: u32,
}

impl Seat {
    /// On this node, as its first alternative, with any devices that serve.
    pub fn on(node: NodeId) -> Self {
        Self { node, ..Self::default() }
    }
}

impl Cluster<'_> {
    /// Adds a job that has run since `started`, with a seat for each member; a gang of like members
    /// may have any number. Each holds its minimum amounts. The host is believed even if the node
    /// is drained, fails a selector or is left over-committed. `started` does not move the clock.
    pub fn adopt(
        &mut self,
        job: &Job,
        started: u64,
        seats: &[Seat],
        rows: &mut PlanBuffer<'_>,
    ) -> Result<JobId> {
        self.adopt_from(job, started, seats.iter().copied(), rows)
    }

    /// [`Self::adopt`], for a host that keeps its seats in another form.
    pub fn adopt_from(
        &mut self,
        job: &Job,
        started: u64,
        seats: impl ExactSizeIterator<Item = Seat>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<JobId> {
        let (_, request) = self.state.check_job(job)?;
        self.state.check_time(started)?;
        let any_size =
            self.state.like_members(request).is_ok() && (1..=GANG_MAX).contains(&seats.len());
        if !any_size && seats.len() != self.state.requests.rows.at(request)?.size as usize {
            return Err(Error::BadSeat);
        }
        rows.clear();
        let mut trial = Trial::new(&mut self.state, rows, false);
        let (mut groups, mut seats) = (trial.state.members_of(request)?, (0..).zip(seats));
        while let Some(group) = groups.next(trial.state)? {
            for (number, seat) in
                seats.by_ref().take(if any_size { GANG_MAX } else { group.count as usize })
            {
                write_seat(
                    trial.state,
                    &mut self.placer.unpacker,
                    (group.request, number),
                    &seat,
                    trial.rows,
                )?;
                trial.set_seated(number as usize, true)?;
            }
        }
        drop(trial);
        let plan = rows.as_plan(job, JobId::default(), started);
        self.check_fit(&plan, false)?;
        self.carry_out(&plan)
    }
}

fn write_seat(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    (member, number): (u32, u32),
    seat: &Seat,
    rows: &mut PlanBuffer<'_>,
) -> Result<()> {
    let node = state.nodes.rows.find(seat.node)?;
    let part = state.alternative(member, seat.alternative)?.ok_or(Error::BadSeat)?;
    let request = unpacker.open(state, part.request)?;
    let (extent, among) = match seat.devices {
        0 => (Extent::Minimum, u64::MAX),
        named => (
            Extent::Preferred,
            state.devices.slots_where(node, |row| named & bit(row.position()) != 0)?,
        ),
    };
    let mut chosen = None;
    for basis in [Basis::Free, Basis::Empty] {
        let takes_all_named = |slots: &[u64]| {
            seat.devices == 0
                || slots.iter().map(|slots| slots.count_ones()).sum::<u32>()
                    == seat.devices.count_ones()
        };
        if chosen.is_none() {
            chosen = assign(state.view(node), request.needs, (basis, extent, among), &Tightest)?
                .filter(|slots| takes_all_named(slots));
        }
    }
    let first_grant = rows.grants.len();
    for_each_grant(
        state.view(node),
        &request,
        (&chosen.ok_or(Error::BadSeat)?, Extent::Minimum),
        |grant| {
            // Nothing else bounds what is held, since it need not fit.
            let debt = state.size_of(node, &grant)? - state.free_for(node, &grant)?;
            let held = state.resources.rows.at(grant.resource)?.held as u64;
            let at_most = held.saturating_add(grant.amount.saturating_mul(u64::from(number) + 1));
            if debt > TOTAL_MAX as i64 / 2 || at_most > TOTAL_MAX {
                return Err(Error::Overflow);
            }
            rows.push_grant(grant)
        },
    )?;
    let placement = state.placement_on(node, part.request)?;
    rows.push_placement(
        Placement { speed: part.speed, member: number, alternative: seat.alternative, ..placement },
        first_grant,
    )
}

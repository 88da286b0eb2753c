//! Taking in a job that already runs, as after the host restarts.

use super::Cluster;
use crate::matching::{
    Assignment, Basis, Extent, Fit, Tightest, assign, fit_within, for_each_grant_on,
};
use crate::state::{
    Align, GANG_MAX, Grant, Job, JobId, NEEDS_MAX, Need, NodeId, Placement, PlanBuffer, Request,
    ResourceKind, State, TOTAL_MAX, Trial, Unpacker, Zone, check_amount,
};
use crate::storage::bit;
use crate::{Error, Result};

/// Where one member of a running job is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seat<'s> {
    /// Its node.
    pub node: NodeId,
    /// A bit for the position of each device that it holds; 0 to let the kernel choose.
    pub devices: u64,
    /// The index of the alternative that it runs as.
    pub alternative: u32,
    /// How much it holds of each resource that it asks for. Where that is 0 or not listed, it holds
    /// what it would be granted now, and at least its minimum. An exclusive member holds all of
    /// its node in any case.
    pub amounts: &'s [u64],
    /// The numbers of the cores that an aligned member is pinned to; none to let the kernel choose.
    pub cores: &'s [u32],
}

impl Seat<'_> {
    /// On this node, as its first alternative, with any devices that serve.
    pub fn on(node: NodeId) -> Self {
        Self { node, ..Self::default() }
    }
}

impl Cluster<'_> {
    /// Adds a job that has run since `started`, with a seat for each member; a gang of like members
    /// may have any number. The host is believed even if the node is drained, fails a selector, has
    /// lost devices or is left over-committed. `started` does not move the clock.
    pub fn adopt(
        &mut self,
        job: &Job,
        started: u64,
        seats: &[Seat<'_>],
        rows: &mut PlanBuffer<'_>,
    ) -> Result<JobId> {
        self.adopt_from(job, started, seats.iter().copied(), rows)
    }

    /// [`Self::adopt`], for a host that keeps its seats in another form.
    pub fn adopt_from<'s>(
        &mut self,
        job: &Job,
        started: u64,
        seats: impl ExactSizeIterator<Item = Seat<'s>>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<JobId> {
        let (_, request) = self.state.check_job(job)?;
        self.state.check_time(started)?;
        let any_size =
            self.state.like_members(request).is_ok() && (1..=GANG_MAX).contains(&seats.len());
        if !any_size && seats.len() != self.state.requests.rows.at(request)?.size as usize {
            return Err(Error::BadSeat);
        }
        let once = self.state.once_of(request)?;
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
                    (group.request, number, once),
                    &seat,
                    trial.rows,
                )?;
                trial.set_seated(number as usize, true)?;
            }
        }
        drop(trial);
        let plan = rows.as_plan(job, JobId::default(), started);
        self.check_fit(&plan, false)?;
        self.carry_out(&plan, true)
    }
}

fn write_seat(
    state: &State<'_>,
    unpacker: &mut Unpacker<'_>,
    (member, number, once): (u32, u32, Option<u32>),
    seat: &Seat<'_>,
    rows: &mut PlanBuffer<'_>,
) -> Result<()> {
    let node = state.nodes.rows.find(seat.node)?;
    let part = state.alternative(member, seat.alternative)?.ok_or(Error::BadSeat)?;
    let request = unpacker.open(state, part.request)?;
    check_amounts(state, (&request, once), seat.amounts)?;
    // An exclusive member holds all of its node, whatever the host names.
    let named = if request.exclusive { 0 } else { seat.devices };
    let (found, first_grant) = (fit_of(state, node, &request, named)?, rows.grants.len());
    for_each_grant_on(state, node, &request, (&found, Extent::Preferred), |mut grant| {
        if grant.is_of_zone() {
            return if request.exclusive { rows.push_grant(grant) } else { Ok(()) };
        } else if let Some(&amount @ 1..) = seat.amounts.get(grant.resource as usize)
            && (!request.exclusive || state.resources.kind(grant.resource)?.is_pool())
        {
            grant.amount = amount;
        }
        rows.push_grant(grant)
    })?;
    if !request.exclusive {
        write_zones(state, (node, found.zones), seat.cores, first_grant, rows)?;
    }
    once.filter(|_| number == 0).map_or(Ok(()), |once| state.write_once(once, rows))?;
    for grant in rows.grants.since(first_grant) {
        // Nothing else bounds what is held, since it need not fit.
        let debt = state.size_of(node, grant)? - state.free_for(node, grant)?;
        let held = state.resources.rows.at(grant.resource)?.held as u64;
        let at_most = held.saturating_add(grant.amount.saturating_mul(u64::from(number) + 1));
        if debt > TOTAL_MAX as i64 / 2 || at_most > TOTAL_MAX {
            return Err(Error::Overflow);
        }
    }
    let placement = state.placement_on(node, part.request)?;
    rows.push_placement(
        Placement { speed: part.speed, member: number, alternative: seat.alternative, ..placement },
        first_grant,
    )
}

fn check_amounts(
    state: &State<'_>,
    (request, once): (&Request<'_>, Option<u32>),
    amounts: &[u64],
) -> Result<()> {
    state.resources.check_vector(amounts)?;
    for (resource, &amount) in (0..).zip(amounts).filter(|(_, amount)| **amount > 0) {
        let kind = state.resources.kind(resource)?;
        let taken_once = once.map_or(Ok(&0), |once| state.requests.least.at(once, resource))?;
        let is_held = request.amounts.iter().any(|ask| ask.resource == resource)
            || (request.exclusive && kind == ResourceKind::AMOUNT)
            || *taken_once as u64 == amount;
        if !is_held {
            return Err(Error::BadSeat);
        } else if amount > 1 && kind == ResourceKind::MACHINE_POOL {
            return Err(Error::BadMachinePoolAsk);
        }
        check_amount(amount)?;
    }
    Ok(())
}

/// An aligned member takes the zones that it would be given now, and failing that any.
fn fit_of(state: &State<'_>, node: u32, request: &Request<'_>, named: u64) -> Result<Fit> {
    let devices = devices_of(state, node, request.needs, named)?;
    if request.align == Align::Float {
        return Ok(Fit::floating(devices));
    }
    let among = if named == 0 { u64::MAX } else { devices.iter().fold(0, |all, own| all | own) };
    let lenient = &Request { align: Align::Prefer, ..*request };
    Ok(match fit_within(state, node, lenient, (Extent::Preferred, among), &Tightest)? {
        Some(found) if named == 0 => found,
        Some(found) => Fit { devices, ..found },
        None => Fit { zones: state.zones.view(node).all() as u8, ..Fit::floating(devices) },
    })
}

/// Appends what the amounts from a grant on take of some zones, or of those of the named cores.
fn write_zones(
    state: &State<'_>,
    (node, mut set): (u32, u8),
    cores: &[u32],
    first_grant: usize,
    rows: &mut PlanBuffer<'_>,
) -> Result<()> {
    let (amounts, unit) = (first_grant..rows.grants.len(), state.describe_core(node));
    if !cores.is_empty() {
        let mut left = Zone::new(cores.iter().copied()).or(Err(Error::BadSeat))?.cores;
        let is_aligned = core::mem::take(&mut set) != 0;
        for (number, zone) in (0..).zip(state.describe_zones(node)).filter(|_| is_aligned) {
            for ((word, left), own) in (0..).zip(&mut left).zip(zone.cores) {
                if *left & own != 0 {
                    rows.push_grant(Grant::of_cores(unit.resource, number, word, *left & own))?;
                    (*left, set) = (*left & !own, set | bit(number) as u8);
                }
            }
        }
        if left != [0; _] {
            return Err(Error::BadSeat);
        }
    }
    for index in amounts.filter(|_| set != 0) {
        let Grant { resource, amount, .. } = *rows.grants.at(index)?;
        if cores.is_empty() || resource != unit.resource {
            state.zones.view(node).deal((resource, amount), set, &mut |it| rows.push_grant(it))?;
        }
    }
    Ok(())
}

/// The devices that a seat names, or else free ones before busy ones. On a node that has too few,
/// it gets those that there are.
fn devices_of(state: &State<'_>, node: u32, needs: &[Need], named: u64) -> Result<Assignment> {
    let is_named = named != 0;
    let among =
        state.devices.slots_where(node, |it| !is_named || named & bit(it.position()) != 0)?;
    let count = |slots: &Assignment| slots.iter().map(|slots| slots.count_ones()).sum::<u32>();
    let choose = |needs: &[Need], basis, extent| {
        let chosen = assign(state.view(node), needs, (basis, extent, among), &Tightest)?;
        Ok(chosen.filter(|slots| !is_named || count(slots) == among.count_ones()))
    };
    let of_busy = if is_named { Extent::Preferred } else { Extent::Minimum };
    for (basis, extent) in [(Basis::Free, Extent::Preferred), (Basis::Empty, of_busy)] {
        if let Some(chosen) = choose(needs, basis, extent)? {
            return Ok(chosen);
        }
    }
    let mut modest = [Need::default(); NEEDS_MAX];
    for (modest, need) in modest.iter_mut().zip(needs) {
        let preferred = if is_named { need.min.max(need.preferred) } else { need.min };
        *modest = Need { min: 0, preferred, ..*need };
    }
    let modest = modest.get(..needs.len()).ok_or(Error::Internal)?;
    let most = choose(modest, Basis::Empty, Extent::Preferred)?.ok_or(Error::BadSeat)?;
    let free = choose(modest, Basis::Free, Extent::Preferred)?;
    Ok(free.filter(|free| count(free) == count(&most)).unwrap_or(most))
}

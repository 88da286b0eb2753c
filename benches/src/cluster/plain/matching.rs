//! Does a request fit a node, and what does it receive there?

use schedlet::{Ask, NEEDS_MAX, Need, ResourceKind, Score, Selector, SelectorTest, Taint, WHOLE};

use super::request::share;
use super::{DeviceState, Grant, HeldDevice, Machine, Plain, Way};

/// For each need, a bit for each device that it takes.
pub(super) type Assignment = [u64; NEEDS_MAX];

/// How a request is fitted.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// Whether it takes more than its minimum where it can.
    pub preferred: bool,
    /// The devices that it may use.
    pub among: u64,
    /// The score that chooses among equal shared devices.
    pub score: Score,
}

impl Terms {
    pub const MINIMUM: Self = Self { preferred: false, among: u64::MAX, score: Score::FirstFit };
}

fn ones(mut set: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

impl DeviceState {
    /// What makes two devices equal, and one less capable than another.
    pub(super) fn model(&self) -> impl Ord + use<> {
        (self.spec.resource, self.spec.attributes, self.is_shareable())
    }

    pub(super) fn is_shareable(&self) -> bool {
        self.spec.shareable
    }

    /// Whether it is of the type and capability that a need asks for.
    pub fn serves(&self, need: &Need) -> bool {
        self.spec.resource == need.resource
            && (need.among == 0 || need.among >> self.position & 1 == 1)
            && self.spec.memory() >= need.memory
            && self.spec.attributes.iter().zip(&need.floors).all(|(has, floor)| has >= floor)
    }

    fn has_room_for(&self, need: &Need) -> bool {
        let wanted =
            || (need.memory * 1000).max(u64::from(share(need)) * self.spec.memory().max(1));
        self.used == 0 || (self.is_shareable() && self.free() >= wanted() as i64)
    }

    /// The thousandths that a need takes of it.
    pub fn share_for(&self, need: &Need) -> u64 {
        match need.memory {
            _ if !self.is_shareable() => WHOLE.into(),
            0 => share(need).into(),
            memory => memory * 1000 / self.spec.memory(),
        }
    }
}

impl Machine {
    pub(super) fn is_selected_by(&self, selectors: &[Selector]) -> bool {
        let passes = |selector: &Selector| match (selector.test, self.label(selector.label)) {
            (SelectorTest::IS, value) => value == Some(selector.value),
            (SelectorTest::IS_NOT, value) => value != Some(selector.value),
            (SelectorTest::EXISTS, value) => value.is_some(),
            (_, value) => value.is_none(),
        };
        selectors.chunk_by(|_, next| next.or_else).all(|any| any.iter().any(passes))
    }

    /// Whether nothing runs on it, and nothing of it is kept.
    fn is_idle(&self) -> bool {
        let mut amounts = self.room.free.iter().zip(&self.capacity);
        self.room.jobs == 0 && amounts.all(|(&free, &all)| all == 0 || free == all as i64)
    }

    /// Whether its labels and taints allow a request.
    pub fn allows(&self, way: &Way) -> bool {
        let is_tolerated = |taint: &Taint| {
            way.tolerations
                .iter()
                .any(|t| t.key == taint.key && [0, taint.value].contains(&t.value))
        };
        self.is_selected_by(&way.selectors) && self.taints.iter().all(is_tolerated)
    }
}

/// A bipartite matching of needs to devices, grown one device at a time.
struct Matcher<'m> {
    plain: &'m Plain,
    devices: &'m [DeviceState],
    needs: &'m [Need],
    score: Score,
    candidates: Assignment,
    taken: Assignment,
    used: u64,
}

impl Matcher<'_> {
    /// The least capable of some free devices. A fraction prefers one that can be shared.
    fn pick(&self, need: &Need, free: u64) -> usize {
        let shareable = || ones(free).filter(|&slot| self.devices[slot].is_shareable());
        let Some(first) = shareable().next().filter(|_| share(need) < WHOLE) else {
            return free.trailing_zeros() as usize;
        };
        let (model, share) = (self.devices[first].model(), self.devices[first].share_for(need));
        let equals = shareable().take_while(|&slot| self.devices[slot].model() == model);
        let best = equals.min_by_key(|&slot| {
            let left = self.devices[slot].left();
            (self.plain.device_cost(self.score, need, left, share), left)
        });
        best.expect("the first")
    }

    /// Gives a need one more device, along the path that ends at the least capable free one.
    fn augment(&mut self, start: usize) -> bool {
        let mut via = [(0, 0); NEEDS_MAX];
        let (mut reached, mut visited) = (1u64 << start, 0);
        let mut best: Option<(usize, usize)> = None;
        while let Some(need) = ones(reached & !visited).next() {
            visited |= 1 << need;
            let free = self.candidates[need] & !self.used;
            if free != 0 {
                let slot = self.pick(&self.needs[need], free);
                if best.is_none_or(|(_, b)| self.devices[slot].model() < self.devices[b].model()) {
                    best = Some((need, slot));
                }
            }
            for other in ones(!reached).take_while(|&other| other < self.needs.len()) {
                if let Some(slot) = ones(self.candidates[need] & self.taken[other]).next() {
                    via[other] = (need, slot);
                    reached |= 1 << other;
                }
            }
        }
        let Some((mut need, mut slot)) = best else { return false };
        self.used |= 1 << slot;
        while need != start {
            self.taken[need] ^= 1 << slot | 1 << via[need].1;
            (need, slot) = via[need];
        }
        self.taken[start] |= 1 << slot;
        true
    }
}

impl Plain {
    /// The devices that a request takes on a node, if it fits there now.
    pub(super) fn fit(&self, node: &Machine, way: &Way, terms: Terms) -> Option<Assignment> {
        let fits = way.amounts.iter().all(|ask| ask.min == 0 || self.free(node, ask) >= ask.min)
            && (node.jobs_max == 0 || node.room.jobs < node.jobs_max)
            && node.room.exclusive_jobs == 0
            && (!way.exclusive || node.is_idle())
            && node.allows(way);
        if fits { self.assign(node, way, terms, DeviceState::has_room_for) } else { None }
    }

    /// Whether a request would fit a node if nothing ran.
    pub(super) fn fits_empty(&self, node: &Machine, way: &Way) -> bool {
        let is_enough = |ask: &Ask| match &self.resources[ask.resource as usize] {
            pool if pool.is_pool() => pool.spec.total >= ask.min,
            _ => node.capacity[ask.resource as usize] >= ask.min,
        };
        way.amounts.iter().all(is_enough)
            && node.allows(way)
            && self.assign(node, way, Terms::MINIMUM, |_, _| true).is_some()
    }

    /// The most that an ask could have on a node.
    fn free(&self, node: &Machine, ask: &Ask) -> u64 {
        let resource = ask.resource as usize;
        let (stock, here) = (&self.resources[resource], node.room.free[resource]);
        match stock.spec.kind {
            ResourceKind::AMOUNT => here.max(0) as u64,
            ResourceKind::MACHINE_POOL if here < 0 && stock.left() >= 0 => 1,
            _ => stock.left().max(0) as u64,
        }
    }

    fn assign(
        &self,
        node: &Machine,
        way: &Way,
        terms: Terms,
        has_room: impl Fn(&DeviceState, &Need) -> bool,
    ) -> Option<Assignment> {
        let (devices, needs, none) = (&node.room.devices[..], &way.needs[..], [0; NEEDS_MAX]);
        let mut candidates = none;
        for (slots, need) in candidates.iter_mut().zip(needs) {
            for (slot, device) in devices.iter().enumerate() {
                *slots |= u64::from(has_room(device, need) && device.serves(need)) << slot;
            }
            *slots &= terms.among;
            if slots.count_ones() < need.min {
                return None;
            }
        }
        let score = terms.score;
        let mut matcher =
            Matcher { plain: self, devices, needs, score, candidates, taken: none, used: 0 };
        for (index, need) in needs.iter().enumerate() {
            if !(0..need.min).all(|_| matcher.augment(index)) {
                return None;
            }
        }
        for (index, need) in needs.iter().enumerate().filter(|_| terms.preferred) {
            (need.min..need.preferred).all(|_| matcher.augment(index));
        }
        Some(matcher.taken)
    }

    /// What an ask that fits receives.
    pub(super) fn granted(&self, node: &Machine, ask: &Ask, preferred: bool) -> u64 {
        let wants_more = preferred && ask.preferred > ask.min;
        if wants_more { self.free(node, ask).clamp(ask.min, ask.preferred) } else { ask.min }
    }

    /// What a member asks, or more if a node that could serve it would give more.
    pub(super) fn certain_grant_on(&self, node: &Machine, way: &Way, resource: usize) -> u64 {
        let is_by_memory = |need: &&Need| need.resource as usize == resource && need.memory > 0;
        let share = |need: &Need| {
            let devices = node.room.devices.iter().filter(|device| device.serves(need));
            devices.map(|it| it.share_for(need)).min().unwrap_or(0) * u64::from(need.min)
        };
        way.least[resource].max(match way.exclusive && !self.resources[resource].is_pool() {
            true => node.capacity[resource],
            false => way.needs.iter().filter(is_by_memory).map(share).sum(),
        })
    }

    /// Widens the grants of an exclusive request to all of its node.
    pub(super) fn grant_the_rest(&self, node: &Machine, way: &Way, grants: &mut Vec<Grant>) {
        let is_amount =
            |resource: usize| self.resources[resource].spec.kind == ResourceKind::AMOUNT;
        for grant in grants.iter_mut() {
            match &mut grant.device {
                Some(held) => (grant.amount, held.memory) = (WHOLE.into(), 0),
                None if is_amount(grant.resource) => grant.amount = node.capacity[grant.resource],
                None => {}
            }
        }
        for DeviceState { spec, .. } in &node.room.devices {
            if !grants.iter().any(|grant| grant.device.is_some_and(|held| held.key == spec.key)) {
                let device = Some(HeldDevice { key: spec.key, need: way.needs.len(), memory: 0 });
                grants.push(Grant {
                    resource: spec.resource as usize,
                    amount: WHOLE.into(),
                    device,
                });
            }
        }
        for (resource, &amount) in node.capacity.iter().enumerate() {
            if is_amount(resource) && amount > 0 && grants.iter().all(|it| it.resource != resource)
            {
                grants.push(Grant { resource, amount, device: None });
            }
        }
    }

    /// What a request that fits receives of what it asks for.
    pub(super) fn grants(
        &self,
        node: &Machine,
        way: &Way,
        assignment: &Assignment,
        preferred: bool,
    ) -> impl Iterator<Item = Grant> + Clone {
        let amounts = way.amounts.iter().map(move |ask| Grant {
            resource: ask.resource as usize,
            amount: self.granted(node, ask, preferred),
            device: None,
        });
        let devices = way.needs.iter().enumerate().flat_map(move |(index, need)| {
            ones(assignment[index]).map(move |slot| {
                let device = &node.room.devices[slot];
                let memory = if device.is_shareable() { need.memory } else { 0 };
                Grant {
                    resource: need.resource as usize,
                    amount: device.share_for(need),
                    device: Some(HeldDevice { key: device.spec.key, need: index, memory }),
                }
            })
        });
        amounts.chain(devices)
    }
}

//! A whole cluster as its host knows it.

use std::collections::BTreeMap;

use schedlet::{Grant, JobId, JobStatus, NodeId, OwnedCluster, OwnedRows, Placement, Plan, Victim};

use super::{MEMORY, Machine, Room, Shape, Slots, Way};

/// The rows of a plan or a round, owned.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the fields are those of a plan")]
pub struct Decided {
    pub placements: Vec<Placement>,
    pub grants: Vec<Grant>,
    pub victims: Vec<Victim>,
}

impl Decided {
    /// A copy of some rows.
    pub fn new(placements: &[Placement], grants: &[Grant], victims: &[Victim]) -> Self {
        Self { placements: placements.into(), grants: grants.into(), victims: victims.into() }
    }

    /// A copy of a plan's rows.
    pub fn of(plan: Plan<'_>) -> Self {
        Self::new(plan.placements, plan.grants, plan.victims)
    }
}

/// One member with room.
#[derive(Clone, Debug)]
pub struct Holder {
    /// The index of its machine.
    pub node: usize,
    /// Its row.
    pub placement: Placement,
    /// What it asked for.
    pub way: Way,
    /// What it has.
    pub grants: Vec<Grant>,
}

/// A job, with any room that it has.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the types say it")]
pub struct Tenant {
    pub id: JobId,
    pub status: JobStatus,
    pub members: Vec<Holder>,
}

/// Nodes, levels and requests are the host's own record. Jobs' holdings are read back.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// From the widest.
    pub levels: Vec<u32>,
    /// In the order in which they came.
    pub machines: Vec<Machine>,
    /// By the job's key.
    pub shapes: BTreeMap<u64, Shape>,
    /// As of [`Self::read_jobs`].
    pub tenants: Vec<Tenant>,
}

impl Site {
    /// Reads all jobs back.
    pub fn read_jobs(&mut self, cluster: &mut OwnedCluster) {
        let (ids, rows) = (cluster.view().jobs().collect::<Vec<_>>(), &mut OwnedRows::new());
        let tenant = |id| {
            let status = cluster.view().job(id).expect("a job");
            let held = cluster.holdings(id, rows).expect("its holdings");
            Tenant { id, status, members: self.holders(status.spec.key, &Decided::of(held)) }
        };
        self.tenants = ids.into_iter().map(tenant).collect();
    }

    /// The index of a node's machine.
    pub fn index_of(&self, id: NodeId) -> usize {
        self.machines.iter().position(|it| it.id == id).expect("a node of the cluster")
    }

    /// The members that some rows place for the job with a key.
    pub fn holders(&self, key: u64, rows: &Decided) -> Vec<Holder> {
        let holder = |placement: &Placement| Holder {
            node: self.index_of(placement.node),
            placement: *placement,
            way: self.shapes[&key].way_of(placement).clone(),
            grants: placement.grants(&rows.grants).expect("its grants").to_vec(),
        };
        rows.placements.iter().filter(|it| it.job_key == key).map(holder).collect()
    }

    /// Each machine's room beside the members that count.
    pub fn rooms(&self, counts: impl Fn(&Tenant, &Holder) -> bool) -> Vec<Room<'_>> {
        let mut rooms: Vec<_> = self.machines.iter().map(Room::idle).collect();
        for tenant in &self.tenants {
            for member in tenant.members.iter().filter(|member| counts(tenant, member)) {
                rooms[member.node].take(&member.way, &member.grants);
            }
        }
        rooms
    }

    /// Each machine's room beside all members but some victims.
    pub fn rooms_without(&self, victims: &[Victim]) -> Vec<Room<'_>> {
        self.rooms(|tenant, member| {
            let is_own = |it: &Victim| !it.shrinks.is_set() || it.member == member.placement.member;
            !victims.iter().any(|victim| victim.job == tenant.id && is_own(victim))
        })
    }

    /// Each machine's slots for the members of a gang that has one way, up to a number.
    pub fn slots(&self, shape: &Shape, rooms: &[Room<'_>], most: u32) -> Vec<Slots> {
        let way = shape.only_way().expect("like members");
        let most = if shape.one_per_node { 1 } else { most };
        let slots = |(machine, room): (&Machine, &Room)| match machine.is_drained {
            true => Slots::default(),
            false => room.slots(way, most),
        };
        self.machines.iter().zip(rooms).map(slots).collect()
    }

    /// Whether the job with a key fits some rooms with the worst luck in ties; `None` if its members
    /// differ, have alternatives or take from a pool.
    pub fn surely_fits(&self, key: u64, rooms: &[Room<'_>]) -> Option<bool> {
        let shape = Some(&self.shapes[&key]).filter(|it| !it.once)?;
        shape.only_way().filter(|way| way.amounts.iter().all(|ask| ask.resource <= MEMORY))?;
        let slots: Vec<_> =
            self.slots(shape, rooms, shape.size()).iter().map(|it| it.least).collect();
        Some(self.capacity(shape, &slots) >= shape.size())
    }

    /// Checks that some members may each start, one after another, in some rooms.
    #[track_caller]
    pub fn check_members(&self, members: &[Holder], rooms: &mut [Room<'_>]) {
        for member @ Holder { node, way, grants, .. } in members {
            assert!(!self.machines[*node].is_drained, "{member:?} starts on a drained node");
            if let Some(fault) = rooms[*node].fault(way, grants) {
                panic!("a member starts with {fault}:\n{member:?}\n{:?}", rooms[*node]);
            }
            rooms[*node].take(way, grants);
        }
    }
}

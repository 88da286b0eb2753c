//! A kernel cluster that owns its buffers, and moves to larger ones when they are full.

use schedlet::{
    ATTRIBUTES_MAX, Capacity, Cluster, DEVICES_MAX, Error, Grant, Placement, PlanBuffer,
    RESOURCES_MAX, ROWS_MAX, Result, Victim,
};
use self_cell::{MutBorrow, self_cell};

self_cell! {
    struct Owned {
        owner: MutBorrow<Vec<u8>>,
        #[covariant]
        dependent: Cluster,
    }
}

impl Owned {
    fn build(
        capacity: &Capacity,
        make: impl for<'a> FnOnce(&'a mut [u8]) -> Result<Cluster<'a>>,
    ) -> Result<Self> {
        let buffer = MutBorrow::new(vec![0; Cluster::bytes(capacity)]);
        Self::try_new(buffer, |buffer| make(buffer.borrow_mut()))
    }
}

#[derive(Clone, Default)]
struct Rows {
    placements: Vec<Placement>,
    grants: Vec<Grant>,
    victims: Vec<Victim>,
}

impl Rows {
    fn double(&mut self) {
        let count = (self.placements.len() * 2).max(16);
        self.placements.resize(count, Placement::default());
        self.grants.resize(count * 4, Grant::default());
        self.victims.resize(count, Victim::default());
    }
}

pub(crate) struct Storage {
    kernel: Owned,
    rows: Rows,
}

impl Storage {
    pub fn new() -> Result<Self> {
        // Search reads a column for each resource, so there are no spare ones to begin with.
        let capacity = Capacity { resources: 1, labels: 1, rounds: false, ..Capacity::new(16, 64) };
        let kernel = Owned::build(&capacity, |buffer| Cluster::new(buffer, &capacity))?;
        Ok(Self { kernel, rows: Rows::default() })
    }

    pub fn kernel(&self) -> &Cluster<'_> {
        self.kernel.borrow_dependent()
    }

    pub fn copy(&self) -> Result<Self> {
        Ok(Self { kernel: self.copied(self.kernel().capacity())?, rows: self.rows.clone() })
    }

    fn copied(&self, capacity: &Capacity) -> Result<Owned> {
        Owned::build(capacity, |buffer| self.kernel().copy_into(buffer, capacity))
    }

    /// Repeats a call until it has the room that it needs. A failed call changes nothing.
    #[inline]
    pub fn call<T>(
        &mut self,
        mut call: impl FnMut(&mut Cluster<'_>, &mut PlanBuffer<'_>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let Rows { placements, grants, victims } = &mut self.rows;
            let rows = &mut PlanBuffer::new(placements, grants, victims);
            match self.kernel.with_dependent_mut(|_, kernel| call(kernel, rows)) {
                Err(error) => self.grow(error)?,
                done => return done,
            }
        }
    }

    /// Makes a call that needs no more room.
    pub fn once<T>(&mut self, call: impl FnOnce(&mut Cluster<'_>) -> T) -> T {
        self.kernel.with_dependent_mut(|_, kernel| call(kernel))
    }

    /// Enlarges what an error says is too small, or gives the error back.
    #[cold]
    pub fn grow(&mut self, error: Error) -> Result<()> {
        if error == Error::PlanFull {
            self.rows.double();
        } else {
            let capacity = enlarged(*self.kernel().capacity(), error).ok_or(error)?;
            self.kernel = self.copied(&capacity)?;
        }
        Ok(())
    }
}

fn enlarged(mut capacity: Capacity, error: Error) -> Option<Capacity> {
    let double = |size: &mut usize, limit: usize| {
        (*size < limit).then(|| *size = (*size * 2).clamp(1, limit))
    };
    match error {
        Error::NodesFull => double(&mut capacity.nodes, ROWS_MAX)?,
        Error::JobsFull => double(&mut capacity.jobs, ROWS_MAX)?,
        Error::MembersFull => double(&mut capacity.members, ROWS_MAX)?,
        Error::RequestsFull => double(&mut capacity.requests, ROWS_MAX)?,
        Error::QueuesFull => double(&mut capacity.queues, ROWS_MAX)?,
        Error::DataFull => double(&mut capacity.data_bytes, ROWS_MAX.saturating_mul(64))?,
        Error::VictimsFull => double(&mut capacity.victims, ROWS_MAX)?,
        Error::BookingsFull => double(&mut capacity.bookings, ROWS_MAX)?,
        Error::RequestTooLarge => double(&mut capacity.request_bytes, ROWS_MAX)?,
        Error::TooManyDevices => double(&mut capacity.devices_per_node, DEVICES_MAX)?,
        Error::TooManyTaints => double(&mut capacity.taints_per_node, ROWS_MAX)?,
        Error::UnknownLabel => double(&mut capacity.labels, ROWS_MAX)?,
        Error::UnknownAttribute => double(&mut capacity.attributes, ATTRIBUTES_MAX)?,
        Error::UnknownResource if capacity.resources < RESOURCES_MAX => {
            capacity.resources = (capacity.resources * 5 / 4 + 1).min(RESOURCES_MAX);
        }
        Error::NoRounds if !capacity.rounds => capacity.rounds = true,
        _ => return None,
    }
    // Tables that fill together grow together, which saves a copy for each.
    let usual = Capacity::new(capacity.nodes, capacity.jobs);
    let members = capacity.members.max(usual.members);
    Some(Capacity {
        members,
        requests: capacity.requests.max(usual.requests),
        data_bytes: capacity.data_bytes.max(usual.data_bytes),
        victims: capacity.victims.max(members),
        bookings: capacity.bookings.max(usual.bookings),
        cache_bytes: usual.cache_bytes,
        ..capacity
    })
}

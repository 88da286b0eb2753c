//! Memory for a cluster and its plans, for callers that have a heap.

use schedlet::{Capacity, Cluster, Grant, Placement, PlanBuffer, Result, Snapshot, Victim};

/// What a [`Kernel`] lives in. It sizes itself when it is lent.
#[derive(Default)]
pub struct Memory {
    bytes: Vec<u8>,
    placements: Vec<Placement>,
    grants: Vec<Grant>,
    victims: Vec<Victim>,
}

/// A cluster, and rows for its plans: `kernel.cluster.place(&job, now, &mut kernel.rows)`.
pub struct Kernel<'m> {
    /// The cluster.
    pub cluster: Cluster<'m>,
    /// Rows for as many members as the cluster holds, up to the largest gang.
    pub rows: PlanBuffer<'m>,
}

impl Memory {
    fn lend(&mut self, capacity: &Capacity) -> (&mut [u8], PlanBuffer<'_>) {
        let members = capacity.members.clamp(256, schedlet::GANG_MAX);
        let grants_each = (capacity.resources + capacity.devices_per_node).min(16);
        self.bytes = vec![0; Cluster::bytes(capacity)];
        self.placements.resize(members, Placement::default());
        self.grants.resize(2 * members * grants_each + 256, Grant::default());
        self.victims.resize(members, Victim::default());
        let rows = PlanBuffer::new(&mut self.placements, &mut self.grants, &mut self.victims);
        (&mut self.bytes, rows)
    }
}

impl Kernel<'static> {
    /// An empty cluster whose memory lasts until the program ends. For many, use [`Self::new_in`].
    ///
    /// # Panics
    /// If the capacity is past a limit.
    pub fn new(capacity: &Capacity) -> Self {
        Self::new_in(Box::leak(Box::default()), capacity).expect("a capacity within the limits")
    }
}

impl<'m> Kernel<'m> {
    /// An empty cluster.
    pub fn new_in(memory: &'m mut Memory, capacity: &Capacity) -> Result<Self> {
        let (bytes, rows) = memory.lend(capacity);
        Ok(Self { cluster: Cluster::new(bytes, capacity)?, rows })
    }

    /// The cluster that was saved.
    pub fn load(memory: &'m mut Memory, capacity: &Capacity, snapshot: &Snapshot) -> Result<Self> {
        let (bytes, rows) = memory.lend(capacity);
        Ok(Self { cluster: Cluster::load_in_zeros(bytes, capacity, snapshot)?, rows })
    }

    /// Its snapshot.
    ///
    /// # Panics
    /// If saving fails.
    pub fn saved(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let sink = |piece: &[u8]| -> Result<()> {
            bytes.extend_from_slice(piece);
            Ok(())
        };
        self.cluster.save(sink).expect("a snapshot");
        bytes
    }

    /// Moves to the same or a larger capacity, and spoils what it leaves behind.
    pub fn drain_into<'c>(
        &mut self,
        memory: &'c mut Memory,
        capacity: &Capacity,
    ) -> Result<Kernel<'c>> {
        let (bytes, rows) = memory.lend(capacity);
        let cluster = self.cluster.drain_into_zeros(bytes, capacity, |spent| spent.fill(0xA5))?;
        Ok(Kernel { cluster, rows })
    }

    /// A copy with the same or a larger capacity.
    pub fn copy_into<'c>(&self, memory: &'c mut Memory, capacity: &Capacity) -> Result<Kernel<'c>> {
        let (bytes, rows) = memory.lend(capacity);
        Ok(Kernel { cluster: self.cluster.copy_into(bytes, capacity)?, rows })
    }
}

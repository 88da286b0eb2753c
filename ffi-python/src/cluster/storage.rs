//! A kernel cluster that owns its buffers, and moves to larger ones when they are full.

use memmap2::MmapMut;
use schedlet::{
    Capacity, Cluster, Error, Grant, Placement, PlanBuffer, PlanCapacity, Result, Snapshot, Victim,
};
use self_cell::{MutBorrow, self_cell};

use crate::memory;

self_cell! {
    struct Owned {
        owner: MutBorrow<MmapMut>,
        #[covariant]
        dependent: Cluster,
    }
}

impl Owned {
    fn build(
        capacity: &Capacity,
        make: impl for<'a> FnOnce(&'a mut [u8]) -> Result<Cluster<'a>>,
    ) -> Result<Self> {
        let buffer = MutBorrow::new(memory::zeros(Cluster::bytes(capacity))?);
        Self::try_new(buffer, |buffer| make(buffer.borrow_mut()))
    }
}

#[derive(Default)]
struct Rows {
    placements: Vec<Placement>,
    grants: Vec<Grant>,
    victims: Vec<Victim>,
    capacity: PlanCapacity,
}

impl Rows {
    fn grow(&mut self) -> Result<()> {
        let capacity = self.capacity.grown().ok_or(Error::PlanFull)?;
        memory::resize(&mut self.victims, capacity.victims, Victim::default())?;
        memory::resize(&mut self.grants, capacity.grants, Grant::default())?;
        memory::resize(&mut self.placements, capacity.placements, Placement::default())?;
        self.capacity = capacity;
        Ok(())
    }
}

pub(crate) struct Storage {
    kernel: Owned,
    rows: Rows,
}

impl Storage {
    pub fn new() -> Result<Self> {
        let capacity = Capacity::small();
        let kernel = Owned::build(&capacity, |buffer| Cluster::new_in_zeros(buffer, &capacity))?;
        Ok(Self { kernel, rows: Rows::default() })
    }

    pub fn load(snapshot: &Snapshot<'_>) -> Result<Self> {
        let capacity = snapshot.capacity();
        let kernel =
            Owned::build(capacity, |buffer| Cluster::load_in_zeros(buffer, capacity, snapshot))?;
        Ok(Self { kernel, rows: Rows::default() })
    }

    pub fn kernel(&self) -> &Cluster<'_> {
        self.kernel.borrow_dependent()
    }

    /// The most placements, and the most victims, that a call can decide without growing.
    pub fn row_count(&self) -> usize {
        self.rows.placements.len()
    }

    pub fn copy(&self) -> Result<Self> {
        let capacity = self.kernel().capacity();
        let kernel =
            Owned::build(capacity, |buffer| self.kernel().copy_into_zeros(buffer, capacity))?;
        Ok(Self { kernel, rows: Rows::default() })
    }

    /// Repeats a call until it has the room that it needs. A failed call changes nothing.
    #[inline]
    pub fn call<T>(
        &mut self,
        mut call: impl FnMut(&mut Cluster<'_>, &mut PlanBuffer<'_>) -> Result<T>,
    ) -> Result<T> {
        loop {
            match self.try_call(&mut call) {
                Err(error) => self.grow(error)?,
                done => return done,
            }
        }
    }

    /// Makes a call with the room that there is.
    #[inline]
    pub fn try_call<T>(
        &mut self,
        call: impl FnOnce(&mut Cluster<'_>, &mut PlanBuffer<'_>) -> Result<T>,
    ) -> Result<T> {
        let Rows { placements, grants, victims, .. } = &mut self.rows;
        let rows = &mut PlanBuffer::new(placements, grants, victims);
        self.kernel.with_dependent_mut(|_, kernel| call(kernel, rows))
    }

    /// Makes a call that needs no more room.
    pub fn once<T>(&mut self, call: impl FnOnce(&mut Cluster<'_>) -> T) -> T {
        self.kernel.with_dependent_mut(|_, kernel| call(kernel))
    }

    /// Enlarges what an error says is too small, or gives the error back. With too little memory for
    /// that, the error is [`Error::OutOfMemory`].
    #[cold]
    pub fn grow(&mut self, error: Error) -> Result<()> {
        if error == Error::PlanFull {
            self.rows.grow()?;
        } else {
            let capacity = self.kernel().capacity().grown(error).ok_or(error)?;
            self.kernel = self.kernel.with_dependent_mut(|_, old| {
                Owned::build(&capacity, |buffer| {
                    old.drain_into_zeros(buffer, &capacity, memory::hand_back)
                })
            })?;
        }
        Ok(memory::afford(1, memory::RECORD_BYTES)?)
    }
}

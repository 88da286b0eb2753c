//! Restarts. The tuned kernel goes on from its snapshot, and must still agree with the quiet one and
//! the reference, which were never saved.

use schedlet::{COST_MAX, Capacity, Error, ONE, Snapshot};

use super::Simulation;
use crate::cluster::forgery::Item;
use crate::cluster::{Kernel, Memory};

impl Simulation<'_> {
    pub(super) fn restart(&mut self) -> Option<()> {
        let (memory, bytes) = (self.memories_to_load.next()?, self.tuned.saved());
        let snapshot = Snapshot::new(&bytes).expect("a snapshot");
        let (own, least) = (*self.tuned.cluster.capacity(), *snapshot.least_capacity());
        self.step += 1;
        self.log(|s| format!("{} at {}: restart, with at least {least:?}", s.step, s.clock));
        assert_eq!(snapshot.capacity(), &own);

        let small = &mut Memory::default();
        let small = Kernel::load(small, &least, &snapshot).expect("the least capacity");
        self.tuned = match self.dice.one_in(2) && least.data_bytes <= own.data_bytes {
            true => small.copy_into(memory, &own).expect("a copy"),
            false => Kernel::load(memory, &own, &snapshot).expect("the same capacity"),
        };
        let [before, after] = [&bytes, &self.tuned.saved()].map(|it| Item::of(it).items().cloned());
        for (before, after) in before.into_iter().flatten().zip(after.into_iter().flatten()) {
            assert_eq!(before, after, "a cluster that was loaded saves another section");
        }
        self.load_into_less(&snapshot);
        self.snapshots.push(bytes);
        self.count("restarts");
        Some(())
    }

    /// A host may crash in any state, and one that the loader refused would be lost.
    pub(super) fn check_that_it_would_load(&mut self) {
        if self.step.is_multiple_of(16) {
            let bytes = self.tuned.saved();
            let snapshot = Snapshot::new(&bytes).expect("a snapshot");
            Kernel::load(&mut Memory::default(), snapshot.least_capacity(), &snapshot)
                .expect("a sound snapshot");
        }
    }

    /// A table that is too small gives an error by which the capacity grows until it is enough.
    fn load_into_less(&mut self, snapshot: &Snapshot) {
        let mut capacity = *snapshot.least_capacity();
        let Capacity { nodes, jobs, members, requests, queues, bookings, data_bytes, .. } =
            &mut capacity;
        let sizes = [nodes, jobs, members, requests, queues, bookings, data_bytes];
        *sizes[self.dice.index(7)] /= 2;
        match self.dice.below(12) {
            0 => capacity.resources /= 2,
            1 => capacity.devices_per_node = 0,
            2 => capacity.attributes = 0,
            3 => capacity.taints_per_node = 0,
            4 => (capacity.labels, capacity.rare_labels) = (0, 0),
            5 => capacity.request_bytes = 0,
            6 => capacity.rounds = false,
            7 | 8 => capacity.limits /= 2,
            _ => {}
        }
        while let Err(error) = Kernel::load(&mut Memory::default(), &capacity, snapshot) {
            capacity =
                capacity.grown(error).unwrap_or_else(|| panic!("{error:?} for {capacity:?}"));
            self.count("loads that needed more room");
        }
    }

    pub(super) fn set_past_use(&mut self) -> Option<()> {
        let id = self.dice.any(self.tuned.cluster.queues())?;
        let past = self.dice.pick(&[0, 1, ONE / 7, ONE, COST_MAX, COST_MAX + 1]);
        let (queue, as_of) =
            (id.slot() as usize, self.clock.saturating_sub(self.dice.small(3).into()));
        let read = self.ask(("past_use", id), |it, _| it.past_use(id)).expect("a queue");
        // The two ways to work out a power may differ in their last bit.
        let expected = self.rounds.past_use(queue, self.now).min(COST_MAX);
        assert!(
            read.abs_diff(expected) <= 1 + (expected >> 48),
            "past use of {read}, not {expected}"
        );

        let outcome = self
            .tell(("set_past_use", (id, past, as_of)), |it, _| it.set_past_use(id, past, as_of));
        assert_eq!(outcome.err(), (past > COST_MAX).then_some(Error::AmountTooLarge));
        outcome.ok()?;
        self.now = self.now.max(as_of);
        self.rounds.set_past_use(&self.plain, queue, (past, as_of), self.now);
        self.books.excuse();
        Some(())
    }
}

//! Operations on the tree of queues.

use schedlet::{DEPTH_MAX, Error, ONE, Queue, QueueId};

use super::Simulation;

impl Simulation<'_> {
    pub(super) fn any_queue(&mut self) -> QueueId {
        self.dice.any(self.tuned.cluster.queues()).expect("the default queue")
    }

    pub(super) fn any_leaf(&mut self) -> QueueId {
        let is_leaf = |id: &QueueId| self.plain.queues[id.slot() as usize].is_leaf();
        self.dice.any(self.tuned.cluster.queues().filter(is_leaf)).expect("the default queue")
    }

    fn has_jobs(&self, id: QueueId) -> bool {
        self.plain.jobs.iter().flatten().any(|job| job.spec.queue == id)
    }

    /// Mostly a queue that is a parent already, or the tree would have few leaves.
    fn any_parent(&mut self) -> QueueId {
        let is_inner = |id: &QueueId| !self.plain.queues[id.slot() as usize].is_leaf();
        let inner = self.dice.any(self.tuned.cluster.queues().filter(is_inner));
        match self.dice.below(8) {
            _ if !self.world.tree => QueueId::default(),
            0 => QueueId::default(),
            4.. if self.world.deep => {
                let depth = |id: &QueueId| self.plain.path(id.slot() as usize).count();
                self.tuned.cluster.queues().max_by_key(depth).expect("the default queue")
            }
            1 | 2 => self.any_queue(),
            _ => inner.unwrap_or_else(|| self.any_queue()),
        }
    }

    pub(super) fn add_queue(&mut self) -> Option<()> {
        let parent = self.any_parent();
        self.draw_queue(None, parent)
    }

    pub(super) fn update_queue(&mut self) -> Option<()> {
        let id = self.any_queue();
        let old = self.tuned.cluster.queue(id).expect("a queue").parent;
        let parent = if self.dice.one_in(2) { self.any_parent() } else { old };
        self.draw_queue(Some(id), parent)
    }

    fn draw_queue(&mut self, known: Option<QueueId>, parent: QueueId) -> Option<()> {
        let (world, dice) = (self.world, &mut self.dice);
        let seldom = 2 * world.queues as u64;
        let demand = dice.one_in(seldom).then(|| world.vector(dice));
        let guarantee = (world.guarantees && dice.one_in(2)).then(|| world.guarantee(dice));
        let queue = Queue {
            key: dice.below(100),
            weight: world.weight(dice),
            caps: &if dice.one_in(4) { world.caps(dice) } else { Vec::new() },
            share: dice.one_in(seldom).then(|| dice.below(9) * (ONE / 8)),
            demand: demand.as_deref(),
            parent,
            guarantee: guarantee.as_deref(),
            jobs_max: dice.one_in(8).then(|| dice.pick(&[0, 1, 1, 2, 2, 3, 5, u32::MAX])),
            is_account: world.tree && dice.one_in(10),
            shares_parent: dice.one_in(8),
        };
        self.describe_queue(known, &queue)
    }

    /// Why a description must be refused, if it must.
    fn fault_of(&self, known: Option<QueueId>, queue: &Queue) -> Option<Error> {
        let is_default = known == Some(QueueId::default());
        if queue.is_account && (is_default || known.is_some_and(|id| self.has_jobs(id))) {
            return Some(Error::QueueInUse);
        }
        let (own, parent) = (known.map(|id| id.slot() as usize), queue.parent.slot() as usize);
        let depth = |queue| self.plain.path(queue).count();
        let height = own.map_or(0, |own| {
            let beneath = self.plain.beneath(Some(own)).into_iter();
            beneath.map(|queue| depth(queue) - depth(own)).max().unwrap_or(0)
        });
        let is_bad = is_default
            || self.has_jobs(queue.parent)
            || own.is_some_and(|own| self.plain.is_within(parent, own))
            || depth(parent) + 1 + height > DEPTH_MAX as usize;
        (parent > 0 && is_bad).then_some(Error::BadParent)
    }

    pub(super) fn describe_queue(&mut self, known: Option<QueueId>, queue: &Queue) -> Option<()> {
        let id = match known {
            Some(id) => self
                .tell(("update_queue", (id, queue)), |c, _| c.update_queue(id, queue).and(Ok(id))),
            None => self.tell(("add_queue", queue), |cluster, _| cluster.add_queue(queue)),
        };
        if let Some(fault) = self.fault_of(known, queue) {
            assert_eq!(id, Err(fault));
            self.count("queues that were refused");
            return None;
        }
        let index = self.unless_full(id)?.slot() as usize;
        let old_parent = known.map(|_| self.plain.queues[index].parent);
        self.plain.set_queue(index, queue);
        let has_moved = old_parent.is_some_and(|old| old != self.plain.queues[index].parent);
        if has_moved && self.plain.allocation(index, 0) > 0 {
            self.count("busy branches that moved");
        }
        if has_moved || queue.jobs_max.is_some() || queue.caps.iter().any(|&cap| cap > 0) {
            self.books.excuse();
        }
        Some(())
    }

    /// Whether a call that only a leaf takes was made on one.
    fn is_for_a_leaf(&self, id: QueueId, outcome: schedlet::Result<()>) -> bool {
        let is_leaf = self.plain.queues[id.slot() as usize].is_leaf();
        assert_eq!(outcome.err(), (!is_leaf).then_some(Error::NotALeaf));
        is_leaf
    }

    pub(super) fn set_allocation(&mut self) -> Option<()> {
        let id = self.any_queue();
        let given = self.dice.one_in(3).then(|| self.world.vector(&mut self.dice));
        let (about, given) = (("set_allocation", (id, &given)), given.as_deref());
        let outcome = self.tell(about, |cluster, _| cluster.set_allocation(id, given));
        self.is_for_a_leaf(id, outcome).then_some(())?;
        self.plain.set_allocation(id.slot() as usize, given);
        self.books.excuse();
        Some(())
    }

    pub(super) fn set_usage(&mut self) -> Option<()> {
        let (id, odd) = (self.any_queue(), if self.world.extremes { 1e100 } else { 1e6 });
        let usage = self.dice.pick(&[0.0, -0.0, 0.1, 500.0, 1000.0, odd]);
        let outcome = self.tell(("set_usage", (id, usage)), |it, _| it.set_usage(id, usage));
        self.is_for_a_leaf(id, outcome).then(|| self.rounds.set_usage(id.slot() as usize, usage))
    }

    pub(super) fn remove_queue(&mut self) -> Option<()> {
        let id = self.any_queue();
        self.drop_queue(id)
    }

    pub(super) fn drop_queue(&mut self, id: QueueId) -> Option<()> {
        let index = id.slot() as usize;
        let in_use =
            index == 0 || self.has_jobs(id) || !self.plain.children(Some(index)).is_empty();
        let outcome = self.tell(("remove_queue", id), |cluster, _| cluster.remove_queue(id));
        assert_eq!(outcome.err(), in_use.then_some(Error::QueueInUse));
        outcome.ok()?;
        self.plain.remove_queue(index);
        self.rounds.forget_queue(index);
        self.gone_queue = Some(id);
        Some(())
    }
}

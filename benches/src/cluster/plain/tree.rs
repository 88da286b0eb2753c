//! The queues, and paths through their tree.

use schedlet::Queue;

use super::Plain;
use super::state::slot;

/// A queue. An unused slot has one that is not live.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// Whether it exists.
    pub live: bool,
    /// The host's name for it.
    pub key: u64,
    /// Its weight.
    pub weight: u32,
    /// For each resource, the most that a round lets its branch hold.
    pub caps: Vec<Option<u64>>,
    /// The most jobs that a round lets its branch run.
    pub jobs_max: Option<u32>,
    /// For each resource, its guarantee, unless that is the sum of its children's.
    pub guarantee: Option<Vec<u64>>,
    /// The queue above it.
    pub parent: Option<usize>,
    /// In the order in which they came to it.
    pub children: Vec<usize>,
    /// Whether it is no leaf even without children.
    pub is_account: bool,
    /// Whether Fair Tree treats its shares as its parent's.
    pub shares_parent: bool,
    /// A share from the host.
    pub share: Option<u64>,
    /// A demand from the host.
    pub demand: Option<Vec<u64>>,
    /// For each resource, what its own jobs hold.
    pub held: Vec<i64>,
    /// For each resource, how far the host's allocation was from `held`.
    pub outside: Vec<i64>,
    /// For each resource, the demand of its waiting jobs.
    pub waiting: Vec<i128>,
}

impl Account {
    /// What its own jobs hold of a resource, here and outside.
    pub fn allocation(&self, resource: usize) -> u64 {
        self.held[resource].saturating_add(self.outside[resource]).max(0) as u64
    }

    /// Whether it may hold jobs.
    pub fn is_leaf(&self) -> bool {
        self.live && self.children.is_empty() && !self.is_account
    }

    /// Whether it has a positive guarantee of its own.
    pub fn has_guarantee(&self) -> bool {
        self.guarantee.iter().flatten().any(|&amount| amount > 0)
    }
}

impl Plain {
    /// Adds a queue or replaces its description.
    pub fn set_queue(&mut self, index: usize, queue: &Queue<'_>) {
        let resources = self.resources.len();
        let parent = Some(queue.parent.slot() as usize).filter(|&parent| parent > 0);
        if !slot(&mut self.queues, index).live || self.queues[index].parent != parent {
            self.unhang(index);
            self.children_mut(parent).push(index);
        }
        let widened = |amounts: &[u64]| {
            Vec::from_iter((0..resources).map(|resource| *amounts.get(resource).unwrap_or(&0)))
        };
        let account = &mut self.queues[index];
        account.held.resize(resources, 0);
        account.outside.resize(resources, 0);
        account.waiting.resize(resources, 0);
        (account.live, account.key, account.parent) = (true, queue.key, parent);
        (account.weight, account.share) = (queue.weight, queue.share);
        (account.is_account, account.shares_parent) = (queue.is_account, queue.shares_parent);
        account.caps = widened(queue.caps).into_iter().map(Queue::cap_from).collect();
        account.jobs_max = queue.jobs_max;
        (account.guarantee, account.demand) =
            (queue.guarantee.map(widened), queue.demand.map(widened));
        // Only a leaf has an allocation of its own.
        for inner in parent.into_iter().chain(queue.is_account.then_some(index)) {
            self.set_allocation(inner, None);
        }
    }

    /// Removes a queue that has no jobs and no children.
    pub fn remove_queue(&mut self, index: usize) {
        self.unhang(index);
        self.queues[index] = Account::default();
    }

    fn unhang(&mut self, index: usize) {
        self.children_mut(self.queues[index].parent).retain(|&child| child != index);
    }

    /// Sets all that a leaf holds, here and elsewhere.
    pub fn set_allocation(&mut self, index: usize, allocation: Option<&[u64]>) {
        let Account { held, outside, .. } = &mut self.queues[index];
        for (resource, outside) in outside.iter_mut().enumerate() {
            let given = allocation.map(|given| *given.get(resource).unwrap_or(&0) as i64);
            *outside = given.map_or(0, |given| given - held[resource]);
        }
    }

    /// A queue's children, or for `None` the queues at the top.
    pub fn children(&self, parent: Option<usize>) -> &[usize] {
        parent.map_or(&self.tops, |parent| &self.queues[parent].children)
    }

    fn children_mut(&mut self, parent: Option<usize>) -> &mut Vec<usize> {
        parent.map_or(&mut self.tops, |parent| &mut self.queues[parent].children)
    }

    /// A queue, and then each above it.
    pub fn path(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].parent)
    }

    /// Whether a queue is another, or beneath it.
    pub fn is_within(&self, queue: usize, branch: usize) -> bool {
        self.path(queue).any(|above| above == branch)
    }

    /// The queues beneath one, or for `None` all, each before those beneath it.
    pub fn beneath(&self, parent: Option<usize>) -> Vec<usize> {
        let branch = |&child: &usize| [child].into_iter().chain(self.beneath(Some(child)));
        self.children(parent).iter().flat_map(branch).collect()
    }

    /// The leaves of a branch.
    pub fn leaves(&self, branch: usize) -> impl Iterator<Item = usize> {
        let all = [branch].into_iter().chain(self.beneath(Some(branch)));
        all.filter(|&queue| self.queues[queue].is_leaf())
    }

    /// How many queues there are.
    pub fn queue_count(&self) -> usize {
        self.queues.iter().filter(|queue| queue.live).count()
    }

    /// Whether any queue has a positive guarantee.
    pub fn has_guarantees(&self) -> bool {
        self.queues.iter().any(Account::has_guarantee)
    }

    /// Whether any queue has a parent, a positive guarantee or a weight of 0.
    pub fn is_branching(&self) -> bool {
        let branches = |it: &Account| it.parent.is_some() || it.has_guarantee() || it.weight == 0;
        self.queues.iter().any(|queue| queue.live && branches(queue))
    }
}

//! Telling a cluster what exists: resources, nodes, queues and requests.

use super::Cluster;
use crate::Result;
use crate::round::Event;
use crate::state::{
    Alternative, Gang, Node, NodeId, Place, Queue, QueueId, Request, RequestId, Resource,
};

impl Cluster<'_> {
    /// Says what a resource is. A pool may be made smaller than what its jobs hold.
    pub fn set_resource(&mut self, resource: u32, spec: &Resource) -> Result<()> {
        self.state.resources.set(resource, spec)?;
        self.rounds.tell(&mut self.state, Event::Reshaped(Place::POOLS))
    }

    /// Names the labels that say how near nodes are to each other, from the widest, such as a hall, to
    /// the narrowest, such as a rack. From then on jobs are packed into few domains, and gangs may have a
    /// [`Topology`](crate::Topology). Running jobs stay where they are.
    pub fn set_levels(&mut self, labels: &[u32]) -> Result<()> {
        self.state.set_levels(labels).map(|()| self.rounds.note_reshaped())
    }

    /// Adds a node.
    pub fn add_node(&mut self, node: &Node<'_>) -> Result<NodeId> {
        let index = self.state.add_node(node)?;
        self.rounds.tell(&mut self.state, Event::Reshaped(Place::of(index)))?;
        self.state.nodes.rows.id(index)
    }

    /// Replaces a node's description. Its jobs keep what they hold, even if that is now more than
    /// it has.
    pub fn update_node(&mut self, id: NodeId, node: &Node<'_>) -> Result<()> {
        let index = self.state.nodes.rows.find(id)?;
        self.state.update_node(index, node)?;
        self.placer.search.scorer.learner.note_update(&self.state, index)?;
        self.rounds.tell(&mut self.state, Event::Reshaped(Place::of(index)))
    }

    /// A drained node keeps its jobs, takes no more, and does not count in the totals that costs
    /// are measured against.
    pub fn set_drained(&mut self, id: NodeId, drained: bool) -> Result<()> {
        let index = self.state.nodes.rows.find(id)?;
        if self.state.nodes.is_drained(index)? == drained {
            return Ok(());
        }
        self.state.set_drained(index, drained)?;
        self.rounds.tell(
            &mut self.state,
            if drained { Event::Drained } else { Event::Reshaped(Place::of(index)) },
        )
    }

    /// Adds a queue. Its parent must hold no jobs of its own.
    pub fn add_queue(&mut self, queue: &Queue<'_>) -> Result<QueueId> {
        let index = self.state.add_queue(queue)?;
        self.rounds.note_news();
        self.state.queues.id(index)
    }

    /// Replaces a queue's description. With another parent, it moves there with its branch and its jobs.
    pub fn update_queue(&mut self, id: QueueId, queue: &Queue<'_>) -> Result<()> {
        let index = self.state.queues.find(id)?;
        let caps = queue.caps.iter().chain(core::iter::repeat(&0));
        let old = self.queue(id)?;
        let has_same_caps = (old.parent, old.jobs_max) == (queue.parent, queue.jobs_max)
            && old.caps.iter().zip(caps).all(|(old, new)| old == new);
        self.state.update_queue(index, queue)?;
        if has_same_caps {
            self.rounds.note_news()
        } else {
            self.rounds.note_reshaped()
        };
        Ok(())
    }

    /// For a host that keeps its own accounts: all that a queue holds of each resource now, here
    /// and elsewhere. Later starts and ends change it as usual. `None` goes back to what is here.
    pub fn set_allocation(&mut self, id: QueueId, allocation: Option<&[u64]>) -> Result<()> {
        self.state
            .set_allocation(self.state.queues.find(id)?, allocation)
            .map(|()| self.rounds.note_news_of_caps())
    }

    /// Removes a queue that has no jobs and no children.
    pub fn remove_queue(&mut self, id: QueueId) -> Result<()> {
        let index = self.state.queues.find(id)?;
        self.state.remove_queue(index).map(|()| self.rounds.note_queue_removed(index))
    }

    /// Adds a plain request. Equal requests get one id, which lasts until each add has been
    /// matched by a [`Self::remove_request`] and no job or other request uses it.
    pub fn add_request(&mut self, request: &Request<'_>) -> Result<RequestId> {
        let index = self.state.add_request(request, self.capacity.request_bytes)?;
        self.state.requests.rows.id(index)
    }

    /// Adds a request that can be met in any of several ways. The fastest that fits now is taken,
    /// and among equals the first.
    pub fn add_alternatives(&mut self, alternatives: &[Alternative]) -> Result<RequestId> {
        let index = self.state.add_alternatives(alternatives.iter().copied())?;
        self.state.requests.rows.id(index)
    }

    /// Adds a request for members that are placed together.
    pub fn add_gang(&mut self, gang: &Gang<'_>) -> Result<RequestId> {
        let index = self.state.add_gang(gang)?;
        self.state.requests.rows.id(index)
    }

    /// Undoes one add of a request. Jobs that use it are not affected.
    pub fn remove_request(&mut self, id: RequestId) -> Result<()> {
        self.state.remove_request(self.state.requests.rows.find(id)?)
    }
}

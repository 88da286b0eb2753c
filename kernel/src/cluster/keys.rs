//! Finding a job, node or queue by the host's key.

use super::Cluster;
use crate::state::{JobId, NodeId, QueueId};
use crate::storage::KeyIndex;
use crate::{Error, Result};

/// The one slot with a key, among all of a table's.
fn find(
    index: &mut KeyIndex<'_>,
    slots: impl Iterator<Item = u32>,
    key_of: impl Fn(u32) -> Result<u64>,
    key: u64,
) -> Result<Option<u32>> {
    index.build(slots.map(|slot| Ok((slot, key_of(slot)?))))?;
    let mut found = index.near(key).filter(|&slot| key_of(slot) == Ok(key));
    match (found.next(), found.next()) {
        (_, Some(_)) => Err(Error::AmbiguousKey),
        (only, None) => Ok(only),
    }
}

impl Cluster<'_> {
    /// The job with a key. It fails with [`Error::StaleJob`] if there is none, and with
    /// [`Error::AmbiguousKey`] if there are several.
    ///
    /// The first call builds an index, and later ones take constant time on average. From then on,
    /// releasing a job takes time in proportion to the number that share its key.
    pub fn job_by_key(&mut self, key: u64) -> Result<JobId> {
        let (rows, index) = (&self.state.jobs.rows, &mut self.state.jobs.by_key);
        let key_of = |job| Ok(rows.at(job)?.spec.key);
        rows.id(find(index, rows.ids().map(JobId::slot), key_of, key)?.ok_or(Error::StaleJob)?)
    }

    /// As [`Self::job_by_key`], for a node.
    pub fn node_by_key(&mut self, key: u64) -> Result<NodeId> {
        let nodes = &mut self.state.nodes;
        let (slots, key_of) = (nodes.rows.ids().map(NodeId::slot), |at| nodes.keys.at(at).copied());
        nodes.rows.id(find(&mut nodes.by_key, slots, key_of, key)?.ok_or(Error::StaleNode)?)
    }

    /// As [`Self::job_by_key`], for a queue. The default queue, whose key is 0 at first, is found
    /// only if no other has that key.
    pub fn queue_by_key(&mut self, key: u64) -> Result<QueueId> {
        let (rows, index) = (&self.state.queues.rows, &mut self.state.queues.by_key);
        let key_of = |queue| Ok(rows.at(queue)?.key);
        match find(index, rows.ids().skip(1).map(QueueId::slot), key_of, key)? {
            Some(queue) => rows.id(queue),
            None if key_of(0)? == key => Ok(QueueId::default()),
            None => Err(Error::StaleQueue),
        }
    }
}

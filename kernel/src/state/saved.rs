//! The state in a snapshot. It is loaded by the calls that a host's descriptions go through.

use super::queues::WideSum;
use super::{
    AMOUNT_MAX, Align, Alternative, Ask, Capacity, DEVICES_MAX, Device, Flag, LEVELS_MAX, Label,
    Level, Member, Need, Node, NodeId, PerDomain, Queue, RESOURCES_MAX, RequestId, Resource,
    ResourceKind, Selector, SelectorTest, State, TIME_MAX, TOTAL_MAX, Taint, Topology, Unpacker,
};
use crate::snapshot::{Decoder, Encoder, Field, ensure, enumerations, record};
use crate::storage::{Id, Table, ones};
use crate::{Error, Result};

record!(Capacity {
    nodes,
    jobs,
    members,
    requests,
    queues,
    resources,
    labels,
    rare_labels,
    devices_per_node,
    attributes,
    taints_per_node,
    request_bytes,
    data_bytes,
    victims,
    bookings,
    cache_bytes,
    rounds,
    limits,
    levels,
    zones_per_node,
    cores_per_node,
});
record!(Resource { kind, multiplier, total, victim_max });
record!(Device { key, tags, resource, shareable, attributes });
record!(Label { label, value });
record!(Taint { key, value });
record!(Ask { resource, min, preferred, reserved });
record!(Need { resource, min, preferred, share, memory, among, floors });
record!(Alternative { request, speed });
record!(Member { request, count });
record!(PerDomain { level, members });
record!(Topology { required, preferred, segment, spread });
enumerations!(Align);
record!(Selector { label, test, value, or_else, reserved });

macro_rules! plain_numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn put(self, out: &mut Encoder<'_>) {
                out.put(bytemuck::cast::<_, u32>(self));
            }

            fn take(input: &mut Decoder<'_>) -> Result<Self> {
                input.take::<u32>().map(bytemuck::cast)
            }
        }
    )*};
}

plain_numbers!(Flag, Level, ResourceKind, SelectorTest);

macro_rules! ids {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn put(self, out: &mut Encoder<'_>) {
                out.put(<[u32; 2]>::from(self.parts()));
            }

            fn take(input: &mut Decoder<'_>) -> Result<Self> {
                input.take().map(|[slot, generation]: [u32; 2]| Self::new(slot, generation))
            }
        }
    )*};
}

ids!(NodeId, RequestId);

/// Room to lay one node out as slices. It is cleared once, for all the nodes.
struct NodeParts {
    amounts: [u64; RESOURCES_MAX],
    devices: [Device; DEVICES_MAX],
}

/// The same for a queue, whose amounts are its caps, demand and guarantee.
struct QueueParts {
    amounts: [[u64; RESOURCES_MAX]; 3],
    outside: [i64; RESOURCES_MAX],
}

impl State<'_> {
    pub fn save(&self, out: &mut Encoder<'_>) -> Result<()> {
        let (nodes, queues) = (&self.nodes.rows, &self.queues.rows);
        out.section(b"TIME", |out| Ok(_ = out.put(self.now)))?;
        out.section(b"RSRC", |out| self.save_resources(out))?;
        out.section(b"NODE", |out| {
            nodes.save(out, nodes.slots(), |out, it| self.save_node(out, it))
        })?;
        out.section(b"LEVL", |out| Ok(_ = out.all(self.levels.labels.iter().copied())))?;
        out.section(b"QUEU", |out| {
            queues.save(out, self.queues.top_down(), |out, queue| self.save_queue(out, queue))
        })?;
        out.section(b"LIMT", |out| self.save_limits(out))?;
        out.section(b"RQST", |out| self.save_requests(out))?;
        out.section(b"JOBS", |out| self.save_jobs(out))
    }

    /// Loads into tables that hold nothing, not even the default queue.
    pub fn load(
        &mut self,
        input: &mut Decoder<'_>,
        (unpacker, request_bytes): (&mut Unpacker<'_>, usize),
    ) -> Result<()> {
        self.now = input.section(b"TIME", |input| input.up_to(TIME_MAX))?;
        input.section(b"RSRC", |input| self.load_resources(input))?;
        input.section(b"NODE", |input| self.load_nodes(input))?;
        input.section(b"LEVL", |input| {
            self.set_levels(input.fill(&mut [0; LEVELS_MAX], Error::SnapshotInconsistent)?)
        })?;
        input.section(b"QUEU", |input| self.load_queues(input))?;
        input.section(b"LIMT", |input| self.load_limits(input))?;
        input.section(b"RQST", |input| self.load_requests(input, unpacker, request_bytes))?;
        input.section(b"JOBS", |input| self.load_jobs(input))?;
        self.check_requests_are_held()
    }

    fn save_resources(&self, out: &mut Encoder<'_>) -> Result<()> {
        let rows = &self.resources.rows;
        let last =
            rows.iter().rposition(|row| row.named.is_set() || row.spec != Resource::default());
        out.records(rows.iter().take(last.map_or(0, |last| last + 1)), |out, row| {
            out.put(row.spec).put(row.named.is_set()).put(row.largest as u64);
            Ok(())
        })
    }

    fn load_resources(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let mut resource = 0;
        input.records(|input| {
            self.resources.set(resource, &input.take()?)?;
            let (row, is_named) = (self.resources.rows.at_mut(resource)?, input.take::<bool>()?);
            let largest = if is_named && !row.spec.kind.is_pool() { AMOUNT_MAX } else { 0 };
            (row.named, row.largest) = (is_named.into(), input.up_to(largest)? as i64);
            resource += 1;
            Ok(())
        })
    }

    fn save_node(&self, out: &mut Encoder<'_>, node: u32) -> Result<()> {
        let (nodes, row) = (&self.nodes, self.nodes.rows.at(node)?);
        out.put(*nodes.keys.at(node)?).put(row.jobs_max);
        out.trimmed((0..self.resources.rows.len() as u32).map(|resource| {
            let is_amount = self.resources.kind(resource) == Ok(ResourceKind::AMOUNT);
            if is_amount { nodes.capacity(resource, node).unwrap_or(0) as u64 } else { 0 }
        }));
        let (all, mut by_position) = (self.devices.sets.at(node)?.all, [0; DEVICES_MAX]);
        for slot in ones(all) {
            by_position[self.devices.rows.at(node, slot)?.position() as usize] = slot as u8;
        }
        out.list(|out| {
            let mut slots = by_position.iter().take(all.count_ones() as usize);
            slots.try_for_each(|&slot| Ok(_ = out.put(self.describe_device(node, slot.into())?)))
        })?;
        let taints = nodes.taints.lines().filter_map(|words| words.get(node as usize).copied());
        out.all(nodes.labels.of(node)).all(taints.filter(|&word| word != 0).map(Taint::unpack));
        out.put(nodes.is_drained(node)?).put(row.revision).put(row.departures);
        out.put(self.earlier_sharer(node)?);
        self.save_zones(out, node);
        Ok(())
    }

    #[inline(never)]
    fn load_nodes(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let parts = &mut NodeParts { amounts: [0; _], devices: [Device::default(); _] };
        Table::load(
            self,
            |state| &mut state.nodes.rows,
            input,
            |state, input| state.load_node(input, parts),
        )
    }

    fn load_node(&mut self, input: &mut Decoder<'_>, parts: &mut NodeParts) -> Result<u32> {
        let own = &Node {
            key: input.take()?,
            jobs_max: input.take()?,
            amounts: input.fill(&mut parts.amounts, Error::SnapshotInconsistent)?,
            devices: input.fill(&mut parts.devices, Error::SnapshotInconsistent)?,
            ..Node::default()
        };
        let node = self.add_node(own)?;
        self.load_labels(input, node)?;
        self.load_taints(input, node)?;
        if input.take()? {
            self.set_drained(node, true)?;
        }
        let row = self.nodes.rows.at_mut(node)?;
        (row.revision, row.departures) = (input.take()?, input.take()?);
        self.share_abilities(node, input.take()?)?;
        if !input.is_at_end() {
            self.load_zones(input, (node, own))?;
        }
        Ok(node)
    }

    /// Labels and taints come one at a time, since a node may have any number.
    fn load_labels(&mut self, input: &mut Decoder<'_>, node: u32) -> Result<()> {
        let mut last = None;
        input.each(|input| {
            let label: Label = input.take()?;
            ensure(last.replace(label.label) < Some(label.label))?;
            self.check_node(&Node { labels: &[label], ..Node::default() }, None)?;
            self.nodes.labels.add(node, label)
        })
    }

    fn load_taints(&mut self, input: &mut Decoder<'_>, node: u32) -> Result<()> {
        let mut place = 0;
        input.each(|input| {
            let taint: Taint = input.take()?;
            self.check_node(&Node { taints: &[taint], ..Node::default() }, None)?;
            if place >= self.nodes.taints.line_count() {
                return Err(Error::TooManyTaints);
            }
            *self.nodes.taints.at_mut(place as u32, node)? = taint.pack();
            place += 1;
            self.nodes.mark(node, |block| &mut block.tainted, true)
        })
    }

    fn save_queue(&self, out: &mut Encoder<'_>, queue: u32) -> Result<()> {
        let (queues, row) = (&self.queues, self.queues.rows.at(queue)?);
        out.put(row.key).put(row.weight).put(row.has_share.is_set().then_some(row.share));
        out.trimmed(queues.caps.line(queue)?.iter().copied()).put(row.has_demand.is_set());
        out.trimmed(queues.supplied_demand.line(queue)?.iter().copied());
        let is_leaf = queues.is_leaf(queue);
        out.trimmed(
            queues
                .outside
                .line(queue)?
                .iter()
                .map(|sum| if is_leaf { sum.get() as i64 } else { 0 }),
        );
        out.put(row.parent.get()).put(row.has_guarantee.is_set());
        out.trimmed(queues.guarantees.line(queue)?.iter().copied())
            .put(row.jobs_max.checked_sub(1));
        out.put(row.is_account.is_set()).put(row.shares_parent.is_set());
        Ok(())
    }

    #[inline(never)]
    fn load_queues(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let parts = &mut QueueParts { amounts: [[0; _]; _], outside: [0; _] };
        Table::load(
            self,
            |state| &mut state.queues.rows,
            input,
            |state, input| state.load_queue(input, parts),
        )?;
        ensure(self.queues.rows.is_live(0))
    }

    fn load_queue(&mut self, input: &mut Decoder<'_>, parts: &mut QueueParts) -> Result<u32> {
        let (QueueParts { amounts: [caps, demand, guarantee], outside }, full) =
            (parts, Error::SnapshotInconsistent);
        let (key, weight, share) = (input.take()?, input.take()?, input.take()?);
        let caps = input.fill(caps, full)?;
        let demand = input.take::<bool>()?.then_some(&*input.fill(demand, full)?);
        let outside = input.fill(outside, full)?;
        let parent = input.take::<Option<u32>>()?;
        ensure(parent.is_none_or(|parent| parent > 0 && self.queues.rows.is_live(parent)))?;
        let queue = self.add_queue(&Queue {
            key,
            weight,
            share,
            caps,
            demand,
            parent: self.queues.id(parent.unwrap_or(0))?,
            guarantee: input.take::<bool>()?.then_some(&*input.fill(guarantee, full)?),
            jobs_max: input.take()?,
            is_account: input.take()?,
            shares_parent: input.take()?,
        })?;
        ensure(queue == 0 || self.queues.rows.is_live(0))?;
        ensure(outside.is_empty() || self.queues.is_leaf(queue))?;
        for (resource, &amount) in (0..).zip(outside.iter()) {
            ensure(amount <= TOTAL_MAX as i64)?;
            *self.queues.outside.at_mut(queue, resource).or(Err(Error::UnknownResource))? =
                WideSum::of(amount.into());
        }
        self.queues.count_above(queue, 1).map(|()| queue)
    }
}

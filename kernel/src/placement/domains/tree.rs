//! The domains of every level, as ranges of one order of the nodes. It is a cache.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::domain_count;
use crate::calendar::{NEVER, duration};
use crate::state::{BLOCK, Capacity, LEVELS_MAX, State};
use crate::storage::{Column, Stack, ones, runs_by, sort_by, tables};
use crate::{Error, Result};

/// All the nodes that have every level's label.
pub(super) const ROOT: u32 = 0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Domain {
    parent: u32,
    depth: u32,
    children: [u32; 2],
    /// Its places in the order.
    nodes: [u32; 2],
}

tables! {
    /// Domains are numbered level by level, from the widest. Those of the last level are *leaves*.
    pub(crate) struct Tree<'a>(capacity: &Capacity) {
        /// The nodes, by their labels' values and then by key, each in the lower half of a word.
        order: Stack<'a, u64> = capacity.nodes,
        domains: Stack<'a, Domain> = domain_count(capacity),
        /// For each node, its leaf; [`ROOT`] if it has none.
        leaves: Column<'a, u32> = capacity.nodes,
        /// For each domain, when its last job reaches its time limit.
        ends: Column<'a, u64> = domain_count(capacity),
        ;
        /// The first domain of each depth.
        starts: [u32; LEVELS_MAX + 3],
        built_for: Option<u64>,
        has_ends: bool,
    }
}

impl Tree<'_> {
    /// Call before anything else, whenever nodes may have changed.
    #[inline]
    pub fn refresh(&mut self, state: &State<'_>) -> Result<()> {
        if self.built_for == Some(state.nodes.shape_epoch) { Ok(()) } else { self.build(state) }
    }

    #[inline(never)]
    fn build(&mut self, state: &State<'_>) -> Result<()> {
        let (labels, levels) = (&state.nodes.labels, &*state.levels.labels);
        self.order.clear();
        self.domains.clear();
        self.leaves.fill(ROOT);
        for node in state.nodes.rows.slots() {
            if levels.iter().all(|&label| labels.value(label, node).is_ok_and(|value| value != 0)) {
                self.order.push(node.into()).ok_or(Error::Internal)?;
            }
        }
        let root = Domain { nodes: [0, self.order.len() as u32], ..Domain::zeroed() };
        self.domains.push(root).ok_or(Error::Internal)?;
        self.starts = [1; _];
        self.starts[0] = ROOT;
        for depth in 0..state.levels.node_depth() {
            let label = levels.get(usize::from(depth)).copied();
            self.at_depth(depth).try_for_each(|parent| self.divide(state, parent, label))?;
            let deeper = self.starts.iter_mut().skip(usize::from(depth) + 2);
            deeper.for_each(|start| *start = self.domains.len() as u32);
        }
        (self.built_for, self.has_ends) = (Some(state.nodes.shape_epoch), false);
        Ok(())
    }

    /// Gives a domain a child for each value of a label, or without one for each node.
    fn divide(&mut self, state: &State<'_>, parent: u32, label: Option<u32>) -> Result<()> {
        let Domain { depth, nodes: [mut first, end], .. } = *self.domains.at(parent as usize)?;
        let nodes = self.order.get_mut(first as usize..end as usize).ok_or(Error::Internal)?;
        if let Some(label) = label {
            for entry in nodes.iter_mut() {
                let value = state.nodes.labels.value(label, *entry as u32)?;
                *entry = u64::from(value) << 32 | u64::from(*entry as u32);
            }
            sort_by(nodes, |a, b| a < b);
        } else {
            let key = |entry: u64| (state.nodes.keys.get(entry as u32 as usize), entry as u32);
            sort_by(nodes, |&a, &b| key(a) < key(b));
        }
        let first_child = self.domains.len() as u32;
        for run in runs_by(nodes, |&entry| if label.is_some() { entry >> 32 } else { entry }) {
            if let (None, &[node]) = (label, run) {
                *self.leaves.at_mut(node as u32)? = self.domains.len() as u32;
            }
            let nodes = [first, first + run.len() as u32];
            let child = Domain { parent, depth: depth + 1, nodes, ..Domain::zeroed() };
            self.domains.push(child).ok_or(Error::Internal)?;
            first = nodes[1];
        }
        self.domains.at_mut(parent as usize)?.children = [first_child, self.domains.len() as u32];
        Ok(())
    }

    #[inline(always)]
    fn row(&self, domain: u32) -> Domain {
        self.domains.get(domain as usize).copied().unwrap_or(Domain::zeroed())
    }

    #[inline(always)]
    pub fn at_depth(&self, depth: u8) -> Range<u32> {
        let start = |depth: usize| self.starts.get(depth).copied().unwrap_or(0);
        start(depth.into())..start(usize::from(depth) + 1)
    }

    #[inline(always)]
    pub fn depth(&self, domain: u32) -> u8 {
        self.row(domain).depth as u8
    }

    #[inline(always)]
    pub fn children(&self, domain: u32) -> Range<u32> {
        let [first, end] = self.row(domain).children;
        first..end
    }

    #[inline(always)]
    pub fn parent(&self, domain: u32) -> u32 {
        self.row(domain).parent
    }

    /// A domain, and then each above it.
    #[inline(always)]
    pub fn path(&self, domain: u32) -> impl Iterator<Item = u32> {
        core::iter::successors(Some(domain), |&it| (it != ROOT).then(|| self.parent(it)))
    }

    /// The places of a domain's nodes in the order.
    #[inline(always)]
    pub fn places(&self, domain: u32) -> Range<u32> {
        let [first, end] = self.row(domain).nodes;
        first..end
    }

    #[inline(always)]
    pub fn node_at(&self, place: u32) -> u32 {
        self.order.get(place as usize).map_or(0, |&entry| entry as u32)
    }

    #[inline(always)]
    pub fn nodes(&self, domain: u32) -> impl Iterator<Item = u32> {
        self.places(domain).map(|place| self.node_at(place))
    }

    /// `None` if the node lacks a level's label.
    #[inline(always)]
    pub fn leaf(&self, node: u32) -> Option<u32> {
        self.leaves.get(node as usize).copied().filter(|&leaf| leaf != ROOT)
    }

    #[inline]
    pub fn domain_of(&self, node: u32, depth: u8) -> Option<u32> {
        self.path(self.leaf(node)?).find(|&domain| self.depth(domain) <= depth)
    }

    /// As of [`Self::retime`]. It is [`NEVER`] if a job has no limit, and 0 if there is none.
    #[inline(always)]
    pub fn end(&self, domain: u32) -> u64 {
        self.ends.get(domain as usize).copied().unwrap_or(0)
    }

    /// Catches up with the jobs that have come, gone or changed.
    pub fn retime(&mut self, state: &mut State<'_>) -> Result<()> {
        let is_new = !core::mem::replace(&mut self.has_ends, true);
        if is_new {
            self.ends.fill(0);
        }
        for block in 0..state.nodes.block_count() {
            let sets = state.nodes.blocks.at_mut(block)?;
            let changed = core::mem::take(&mut sets.retimed) | if is_new { sets.live } else { 0 };
            for node in ones(changed).map(|lane| block * BLOCK + lane) {
                if let Some(leaf) = self.leaf(node) {
                    self.set_end(leaf, last_end(state, node)?)?;
                }
            }
        }
        Ok(())
    }

    fn set_end(&mut self, mut domain: u32, mut end: u64) -> Result<()> {
        while let old = core::mem::replace(self.ends.at_mut(domain)?, end)
            && let parent = self.parent(domain)
            && let above = self.end(parent)
            && parent != ROOT
            && (end > above || (end < old && old == above))
        {
            if end < above {
                end = self.children(parent).map(|child| self.end(child)).max().unwrap_or(0);
            }
            domain = parent;
        }
        Ok(())
    }
}

fn last_end(state: &State<'_>, node: u32) -> Result<u64> {
    let mut last = 0;
    for member in state.members_on(node)? {
        let member = state.jobs.members.at(member)?;
        let job = state.jobs.rows.at(member.job)?;
        if member.leaving == 0 && last < NEVER {
            let ticks = duration(job.spec.time_limit, state.speed_of(member)?);
            last = last.max(job.started.saturating_add(ticks));
        }
    }
    Ok(last)
}

//! The nodes' labels. Those with the lowest numbers have a column each. The rest are *rare*: they
//! take room only where a node has them.

use core::iter::successors;

use bytemuck::{Pod, Zeroable};

use super::{BLOCK, Capacity, Label};
use crate::storage::{Column, Forest, Grid, Link, Table, Unnamed, bit, ones, tables};
use crate::{Error, Result};

/// The nodes of one block that have one value of a rare label.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Holders {
    label: Label,
    nodes: u64,
}

const fn order(label: Label) -> (u32, u32) {
    (label.label, label.value)
}

tables! {
    pub(crate) struct Labels<'a>(capacity: &Capacity) {
        columns: Grid<'a, u32> = (capacity.labels, capacity.nodes),
        rare: Table<'a, Holders, Unnamed> = capacity.rare_labels,
        /// A tree for each block, by label and value.
        in_order: Forest<'a> = capacity.rare_labels,
        roots: Column<'a, Link> =
            if capacity.rare_labels > 0 { capacity.nodes.div_ceil(BLOCK as usize) } else { 0 },
        ;
        /// The sum over the nodes of their rare labels, which is at least the number of rows.
        rare_count: usize,
    }
}

impl Labels<'_> {
    /// No label has a number from here on.
    pub fn end(&self) -> usize {
        if self.rare.capacity() > 0 { usize::MAX } else { self.columns.line_count() }
    }

    pub fn rare_count(&self) -> usize {
        self.rare_count
    }

    #[inline(always)]
    fn is_rare(&self, label: u32) -> bool {
        label as usize >= self.columns.line_count()
    }

    /// The values of the `len` nodes from `first` on; `None` for a rare label.
    #[inline(always)]
    pub fn column(&self, label: u32, first: u32, len: usize) -> Result<Option<&[u32]>> {
        if self.is_rare(label) { Ok(None) } else { self.columns.span(label, first, len).map(Some) }
    }

    /// A block's rows, in order from a label and value on.
    fn rows_from(&self, block: u32, from: (u32, u32)) -> impl Iterator<Item = (u32, &Holders)> {
        let root = self.roots.get(block as usize).copied().unwrap_or_default();
        let first =
            self.in_order.first_where(root, |row| Ok(order(self.rare.at(row)?.label) >= from));
        successors(first.unwrap_or(None), |&row| self.in_order.after(row))
            .filter_map(|row| Some((row, self.rare.at(row).ok()?)))
    }

    fn rows_of(&self, label: u32, block: u32) -> impl Iterator<Item = &Holders> {
        let rows = self.rows_from(block, (label, 0)).map(|(_, row)| row);
        rows.take_while(move |row| row.label.label == label)
    }

    fn find(&self, label: Label, block: u32) -> Option<(u32, &Holders)> {
        self.rows_from(block, order(label)).next().filter(|(_, row)| row.label == label)
    }

    /// A bit for each node from `first` to the end of its block that has a value of a rare label.
    /// Those that lack the label have 0.
    #[inline(never)]
    pub fn rare_matches(&self, label: Label, first: u32) -> u64 {
        let nodes = match label.value {
            0 => !self.rows_of(label.label, first / BLOCK).fold(0, |all, row| all | row.nodes),
            _ => self.find(label, first / BLOCK).map_or(0, |(_, row)| row.nodes),
        };
        nodes >> (first % BLOCK)
    }

    /// 0 if the node lacks the label.
    #[inline]
    pub fn value(&self, label: u32, node: u32) -> Result<u32> {
        if !self.is_rare(label) {
            return self.columns.at(label, node).copied();
        }
        let own = self.rows_of(label, node / BLOCK).find(|row| row.nodes & bit(node) != 0);
        Ok(own.map_or(0, |row| row.label.value))
    }

    /// Each node that has a label, with its value.
    pub fn holders(&self, label: u32) -> impl Iterator<Item = (u32, u32)> {
        let column = if self.is_rare(label) { None } else { self.columns.line(label).ok() };
        let common = (0..).zip(column.unwrap_or_default().iter().copied());
        let rare = (0..self.roots.len() as u32).flat_map(move |block| {
            self.rows_of(label, block).flat_map(move |row| {
                ones(row.nodes).map(move |lane| (block * BLOCK + lane, row.label.value))
            })
        });
        common.filter(|&(_, value)| value != 0).chain(rare)
    }

    fn rare_of(&self, node: u32, from: (u32, u32)) -> impl Iterator<Item = (u32, Label)> {
        let rows = self.rows_from(node / BLOCK, from);
        rows.filter(move |(_, row)| row.nodes & bit(node) != 0).map(|(at, row)| (at, row.label))
    }

    /// A node's labels, by number.
    pub fn of(&self, node: u32) -> impl Iterator<Item = Label> {
        let common = (0..).zip(self.columns.lines()).filter_map(move |(label, values)| {
            Some(Label { label, value: *values.get(node as usize)? })
        });
        let rare = self.rare_of(node, (0, 0)).map(|(_, label)| label);
        common.filter(|label| label.value != 0).chain(rare)
    }

    pub(super) fn check_room(&self, labels: &[Label], replaces: Option<u32>) -> Result<()> {
        let old = replaces.map_or(0, |node| self.rare_of(node, (0, 0)).count());
        let new = labels.iter().filter(|label| self.is_rare(label.label)).count();
        let fits = self.rare_count - old + new <= self.rare.capacity();
        if fits { Ok(()) } else { Err(Error::LabelsFull) }
    }

    /// Takes all of a node's labels away.
    pub(super) fn clear(&mut self, node: u32) -> Result<()> {
        for label in 0..self.columns.line_count() as u32 {
            *self.columns.at_mut(label, node)? = 0;
        }
        let mut from = (0, 0);
        let first = |labels: &Self, from| labels.rare_of(node, from).next();
        while let Some((row, label)) = first(self, from) {
            from = order(label);
            self.leave(row, node)?;
        }
        Ok(())
    }

    fn leave(&mut self, row: u32, node: u32) -> Result<()> {
        let nodes = &mut self.rare.at_mut(row)?.nodes;
        (*nodes, self.rare_count) = (*nodes & !bit(node), self.rare_count - 1);
        if *nodes == 0 {
            self.in_order.remove(self.roots.at_mut(node / BLOCK)?, row)?;
            self.rare.remove(row)?;
        }
        Ok(())
    }

    /// Gives a node a label that it lacks, and for which there is room.
    pub(super) fn add(&mut self, node: u32, label: Label) -> Result<()> {
        if !self.is_rare(label.label) {
            return self.columns.at_mut(label.label, node).map(|value| *value = label.value);
        }
        self.rare_count += 1;
        if let Some((row, _)) = self.find(label, node / BLOCK) {
            return self.rare.at_mut(row).map(|row| row.nodes |= bit(node));
        }
        let row = self.rare.insert(Holders { label, nodes: bit(node) })?;
        self.in_order.insert(self.roots.at_mut(node / BLOCK)?, row, [], |other| {
            Ok(order(label) < order(self.rare.at(other)?.label))
        })
    }

    /// Completes a copy, in which labels that were rare may have columns.
    pub fn fill_columns(&mut self) -> Result<()> {
        for block in 0..self.roots.len() as u32 {
            while let Some(row) = self.in_order.first(*self.roots.at(block)?)
                && let Holders { label, nodes } = *self.rare.at(row)?
                && !self.is_rare(label.label)
            {
                for node in ones(nodes).map(|lane| block * BLOCK + lane) {
                    self.leave(row, node)?;
                    self.add(node, label)?;
                }
            }
        }
        Ok(())
    }
}

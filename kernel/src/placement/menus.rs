//! Long lists of alternatives, such as a version for each of many hosts. A menu has them fastest
//! first, and remembers those that found no room until one of their nodes changes. No answer
//! depends on it.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::label_index::paired_with;
use super::reach::{MANY_ALTERNATIVES, pin_of};
use crate::state::{Capacity, Label, Part, RequestId, State, Unpacker};
use crate::storage::{Column, Stack, bit, sort_by, tables};
use crate::{Error, Result};

const MENUS: usize = 32;

/// One alternative.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Item {
    pub part: Part,
    pub alternative: u32,
    /// The value of the menu's label that it insists on; 0 for none.
    value: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Menu {
    request: RequestId,
    /// How much of the log of changes it has taken in.
    position: u64,
    /// The places of its items.
    pub start: u32,
    end: u32,
    label: u32,
    /// Whether any item insists on a value.
    has_label: u32,
}

impl Menu {
    fn places(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn pin_of(&self, item: &Item) -> Option<Label> {
        (item.value != 0).then_some(Label { label: self.label, value: item.value })
    }
}

const fn items(capacity: &Capacity) -> usize {
    if capacity.nodes >= MANY_ALTERNATIVES as usize { capacity.requests } else { 0 }
}

tables! {
    pub(crate) struct Menus<'a>(capacity: &Capacity) {
        menus: Stack<'a, Menu> = if items(capacity) > 0 { MENUS } else { 0 },
        items: Stack<'a, Item> = items(capacity),
        /// For each menu, its items as their values and then their places, rising.
        by_value: Stack<'a, u64> = items(capacity),
        /// A bit for each item that may have room.
        open: Column<'a, u64> = items(capacity).div_ceil(64),
    }
}

impl Menus<'_> {
    /// Whether a list of so many alternatives gets a menu.
    #[inline(always)]
    pub fn suits(&self, state: &State<'_>, len: u32) -> bool {
        len >= MANY_ALTERNATIVES
            && len as usize <= self.items.capacity()
            && !state.changes.is_muted()
    }

    /// The menu of a list that [suits](Self::suits), brought up to date.
    pub(super) fn open(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        request: u32,
    ) -> Result<Menu> {
        let id = state.requests.rows.id(request)?;
        let Some(known) = self.menus.iter_mut().find(|menu| menu.request == id) else {
            return self.write(state, unpacker, id);
        };
        let (menu, changed) = (*known, state.changes.since(known.position));
        known.position = state.changes.position();
        match changed.filter(|_| menu.has_label != 0) {
            Some(changed) => {
                let by_value = self.by_value.get(menu.places()).ok_or(Error::Internal)?;
                for node in changed {
                    let value = state.nodes.labels.value(menu.label, node)?;
                    for place in paired_with(by_value, value).take_while(|_| value != 0) {
                        *self.open.at_mut(place / 64)? |= bit(place);
                    }
                }
            }
            None => self.reopen(&menu)?,
        }
        Ok(menu)
    }

    /// The first item from a place on that may have room, with its place.
    pub(super) fn next(&self, menu: &Menu, mut place: u32) -> Result<Option<(u32, Item)>> {
        while place < menu.end {
            match self.open.at(place / 64)? >> (place % 64) {
                0 => place = (place / 64 + 1) * 64,
                open if open & 1 == 0 => place += open.trailing_zeros(),
                _ => return Ok(Some((place, *self.items.at(place as usize)?))),
            }
        }
        Ok(None)
    }

    /// Notes that no node with an item's pin has room for it.
    pub(super) fn close(&mut self, place: u32) -> Result<()> {
        self.open.at_mut(place / 64).map(|open| *open &= !bit(place))
    }

    fn reopen(&mut self, menu: &Menu) -> Result<()> {
        (menu.start..menu.end)
            .try_for_each(|place| self.open.at_mut(place / 64).map(|open| *open |= bit(place)))
    }

    #[cold]
    fn write(
        &mut self,
        state: &State<'_>,
        unpacker: &mut Unpacker<'_>,
        request: RequestId,
    ) -> Result<Menu> {
        let mut parts = state.alternatives_of(request.slot())?;
        if self.menus.len() == MENUS
            || self.items.len() + parts.len() as usize > self.items.capacity()
        {
            self.menus.clear();
            self.items.clear();
            self.by_value.clear();
        }
        let (start, mut label) = (self.items.len(), None);
        while let Some(part) = parts.next(state)? {
            let pin = pin_of(&unpacker.open(state, part.request)?, &mut label);
            let (alternative, value) =
                ((self.items.len() - start) as u32, pin.map_or(0, |pin| pin.value));
            self.items.push(Item { part, alternative, value }).ok_or(Error::Internal)?;
        }
        let menu = Menu {
            request,
            position: state.changes.position(),
            start: start as u32,
            end: self.items.len() as u32,
            label: label.unwrap_or(0),
            has_label: label.is_some().into(),
        };
        let items = self.items.get_mut(menu.places()).ok_or(Error::Internal)?;
        sort_by(items, |a, b| (b.part.speed, a.alternative) < (a.part.speed, b.alternative));
        for (place, item) in (start as u64..).zip(items) {
            self.by_value.push(u64::from(item.value) << 32 | place).ok_or(Error::Internal)?;
        }
        sort_by(self.by_value.get_mut(menu.places()).ok_or(Error::Internal)?, |a, b| a < b);
        self.menus.push(menu).ok_or(Error::Internal)?;
        self.reopen(&menu).map(|()| menu)
    }
}

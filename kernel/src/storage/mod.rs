//! Where does it live? Everything the kernel keeps is carved from a buffer that the caller lends.

mod bits;
mod carve;
mod chain;
mod directory;
mod forest;
mod grid;
mod heap;
mod key_index;
mod list;
mod slot_set;
mod sort;
mod table;

pub(crate) use bits::{bit, ones};
pub(crate) use carve::{Carver, Column, Spent, tables};
pub(crate) use chain::{Chains, Cursor, Writer};
pub(crate) use directory::{Directory, Fingerprint};
pub(crate) use forest::Forest;
pub(crate) use grid::Grid;
pub(crate) use heap::Heap;
pub(crate) use key_index::KeyIndex;
pub(crate) use list::{List, Lists, Stack};
pub(crate) use slot_set::SlotSet;
pub(crate) use sort::{insertion_sort, runs_by, sort_by};
pub(crate) use table::{Id, Link, Table, Unnamed};

//! Where does it live? Everything the kernel keeps is carved from a buffer that the caller lends.

mod carve;
mod sort;

pub(crate) use carve::{Carver, Cell, Column, tables};
pub(crate) use sort::sort_by;

//! The kernel's numbers for Python's names.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::InputError;
use crate::memory::{self, NAME_BYTES};

/// Numbers hashable names in the order of their first use, and uses freed numbers again.
pub(super) struct Numbering {
    /// What the names stand for, as messages call it.
    noun: &'static str,
    numbers: Py<PyDict>,
    names: Vec<Py<PyAny>>,
    free: Vec<u32>,
}

impl Numbering {
    pub fn new(py: Python<'_>, noun: &'static str) -> Self {
        Self { noun, numbers: PyDict::new(py).unbind(), names: Vec::new(), free: Vec::new() }
    }

    /// Every number is below this.
    pub fn bound(&self) -> u32 {
        self.names.len() as u32
    }

    pub fn find(&self, name: &Bound<'_, PyAny>) -> PyResult<Option<u32>> {
        let number = self.numbers.bind(name.py()).get_item(name).map_err(|error| {
            InputError::new_err(format!("{} cannot be looked up: {error}", self.describe(name)))
        })?;
        number.map(|number| number.extract()).transpose()
    }

    pub fn find_or_add(&mut self, name: &Bound<'_, PyAny>) -> PyResult<u32> {
        if let Some(number) = self.find(name)? {
            return Ok(number);
        }
        memory::make_room(&mut self.names, 1)?;
        memory::make_room(&mut self.free, self.names.len() + 1)?;
        memory::afford(1, NAME_BYTES)?;
        let number = self.free.pop().unwrap_or(self.bound());
        match self.names.get_mut(number as usize) {
            Some(place) => *place = name.clone().unbind(),
            None => self.names.push(name.clone().unbind()),
        }
        self.numbers.bind(name.py()).set_item(name, number)?;
        Ok(number)
    }

    pub fn remove(&mut self, py: Python<'_>, number: u32) -> PyResult<()> {
        let name = std::mem::replace(&mut self.names[number as usize], py.None());
        self.free.push(number);
        self.numbers.bind(py).del_item(name)
    }

    /// `None` for the number that stands for none.
    pub fn name(&self, py: Python<'_>, number: u32) -> Py<PyAny> {
        self.names.get(number as usize).map_or_else(|| py.None(), |name| name.clone_ref(py))
    }

    pub fn describe(&self, name: &Bound<'_, PyAny>) -> String {
        format!("{} {name:?}", self.noun)
    }
}

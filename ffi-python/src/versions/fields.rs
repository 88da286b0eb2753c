//! Reading the attributes of Python's records, with errors that name them.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::errors::InputError;

/// A record whose attributes are read by name.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a, 'py>(pub &'a Bound<'py, PyAny>);

impl<'py> Fields<'_, 'py> {
    pub fn get<T: FromPyObjectOwned<'py>>(self, name: &str) -> PyResult<T> {
        self.with(name, |value| value.extract().map_err(Into::into))
    }

    pub fn whole<T: TryFrom<u64>>(self, name: &str) -> PyResult<T> {
        self.with(name, whole)
    }

    pub fn optional<T>(
        self,
        name: &str,
        read: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        self.with(name, |value| (!value.is_none()).then(|| read(value)).transpose())
    }

    pub fn each<T>(
        self,
        name: &str,
        mut read: impl FnMut(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> PyResult<Vec<T>> {
        self.with(name, |values| {
            if values.is_instance_of::<PyString>() {
                return Err(InputError::new_err("expected a list, not one string"));
            }
            values.try_iter()?.map(|value| read(&value?)).collect()
        })
    }

    /// The items of a mapping whose keys are strings.
    pub fn named<T>(
        self,
        name: &str,
        mut read: impl FnMut(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> PyResult<Vec<(String, T)>> {
        self.with(name, |mapping| {
            let items = PyDict::new(mapping.py());
            items.update(mapping.cast()?)?;
            items.iter().map(|(key, value)| Ok((key.extract()?, read(&value)?))).collect()
        })
    }

    fn with<T>(
        self,
        name: &str,
        read: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> PyResult<T> {
        self.0.getattr(name).and_then(|value| read(&value)).or_else(|error| {
            let (record, cause) = (self.0.get_type().name()?, error.value(self.0.py()));
            Err(InputError::new_err(format!("{record}.{name}: {cause}")))
        })
    }
}

/// An integer, or a float such as `16e9` that is one.
pub(super) fn whole<T: TryFrom<u64>>(value: &Bound<'_, PyAny>) -> PyResult<T> {
    let from_float = || value.extract().ok().filter(|&it: &f64| it == it as u64 as f64);
    let number = value.extract().ok().or_else(|| from_float().map(|it| it as u64));
    number.and_then(|number: u64| number.try_into().ok()).ok_or_else(|| {
        InputError::new_err(format!("{value:?} is not a whole number from 0 to the field's limit"))
    })
}

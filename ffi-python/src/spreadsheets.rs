//! Writing CSV, which would be slow in pandas.

use std::io;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::memory::{self, Many};

/// Bytes in memory, of which too many are an error.
struct Sink(Vec<u8>);

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        memory::make_room(&mut self.0, bytes.len()).or(Err(io::ErrorKind::OutOfMemory))?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Integers, or with texts the index of each cell's text.
type Column<'py> = (PyReadonlyArray1<'py, i64>, Option<Many<String>>);

/// The file's bytes. A cell is empty if it is the least integer, or the index of no text.
#[pyfunction]
fn csv_bytes<'py>(
    py: Python<'py>,
    header: Vec<String>,
    columns: Vec<Column<'_>>,
) -> PyResult<Bound<'py, PyBytes>> {
    let cells = columns.iter().map(|(cells, texts)| Ok((cells.as_slice()?, texts)));
    let cells = cells.collect::<PyResult<Vec<_>>>()?;
    let rows = cells.iter().map(|(cells, _)| cells.len()).min().unwrap_or(0);
    let write = || {
        let (mut writer, mut digits) =
            (csv::Writer::from_writer(Sink(Vec::new())), itoa::Buffer::new());
        writer.write_record(&header)?;
        for row in 0..rows {
            for (cells, texts) in &cells {
                writer.write_field(match (cells[row], texts) {
                    (index, Some(texts)) => texts.get(index as usize).map_or("", String::as_str),
                    (i64::MIN, None) => "",
                    (number, None) => digits.format(number),
                })?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.into_inner().map_err(|error| csv::Error::from(error.into_error()))
    };
    let Sink(bytes) = write().map_err(|error| match error.is_io_error() {
        true => PyErr::from(memory::Exhausted),
        false => io::Error::from(error).into(),
    })?;
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(&bytes);
        Ok(())
    })
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(csv_bytes, module)?)
}

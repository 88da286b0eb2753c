//! The two loops over cells that would be slow in pandas.

use std::collections::HashMap;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arguments::given;

/// Integers, or with texts the index of each cell's text.
type Column<'py> = (PyReadonlyArray1<'py, i64>, Option<Vec<String>>);

/// The file's bytes. A cell is empty if it is the least integer, or the index of no text.
#[pyfunction]
fn csv_bytes(header: Vec<String>, columns: Vec<Column<'_>>) -> PyResult<Vec<u8>> {
    let cells = columns.iter().map(|(cells, texts)| Ok((cells.as_slice()?, texts)));
    let cells = cells.collect::<PyResult<Vec<_>>>()?;
    let rows = cells.iter().map(|(cells, _)| cells.len()).min().unwrap_or(0);
    let write = || {
        let (mut writer, mut digits) = (csv::Writer::from_writer(Vec::new()), itoa::Buffer::new());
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
        writer.into_inner().map_err(|error| error.into_error())
    };
    Ok(write()?)
}

/// Each cell's number among the distinct texts, and those texts.
type Factors<'py> = (Bound<'py, PyArray1<i64>>, Vec<String>);

/// Factorises what comes before each cell's first colon, and what is left from that colon on.
#[pyfunction]
fn cut_at_colon(
    py: Python<'_>,
    #[pyo3(from_py_with = given)] cells: Vec<PyBackedStr>,
) -> [Factors<'_>; 2] {
    let cut = |cell: &str| cell.find(':').unwrap_or(cell.len());
    let heads = cells.iter().map(|cell| &cell[..cut(cell)]);
    [factorise(py, heads), factorise(py, cells.iter().map(|cell| &cell[cut(cell)..]))]
}

fn factorise<'t>(py: Python<'_>, texts: impl Iterator<Item = &'t str>) -> Factors<'_> {
    let (mut numbers, mut distinct) = (HashMap::new(), Vec::new());
    let number = |text: &'t str| {
        *numbers.entry(text).or_insert_with(|| {
            distinct.push(text.into());
            distinct.len() as i64 - 1
        })
    };
    (PyArray1::from_iter(py, texts.map(number)), distinct)
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cut_at_colon, module)?)?;
    module.add_function(wrap_pyfunction!(csv_bytes, module)?)
}

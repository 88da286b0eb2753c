//! Writing CSV, which would be slow in pandas.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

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

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(csv_bytes, module)?)
}

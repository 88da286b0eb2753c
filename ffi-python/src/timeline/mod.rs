//! What ran on each node over time, going by a log, and what follows for gangs and nodes.

mod division;
mod estimate;
mod events;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use self::division::Division;
use self::events::Events;
use crate::memory::{self, Many};

/// At least what any call here takes for each seat, job and node.
const ROW_BYTES: usize = 160;

type Given<'py> = PyReadonlyArray1<'py, i64>;
type Made<'py> = PyResult<Bound<'py, PyArray1<i64>>>;

/// A seat is one member of a job on one node. Amounts are given for each seat.
#[pyclass(frozen, module = "schedlet._timeline")]
struct Seats(Events);

#[pymethods]
impl Seats {
    /// Each job's start and end, and each seat's job and node. A job's seats are adjacent.
    #[new]
    fn new(start: Given, end: Given, job: Given, node: Given, nodes: usize) -> PyResult<Self> {
        let (times, job, node) =
            ([start.as_slice()?, end.as_slice()?], job.as_slice()?, node.as_slice()?);
        memory::afford((job.len() + times[0].len()).saturating_add(nodes), ROW_BYTES)?;
        let events = Events::new(times, job, node, nodes);
        events.map(Self).ok_or_else(|| PyValueError::new_err("these are not jobs' seats"))
    }

    /// The most in use at once on each node.
    fn peaks<'py>(&self, amounts: Given<'py>) -> Made<'py> {
        let levels = self.0.levels(self.each_seat(&amounts)?);
        Ok(PyArray1::from_vec(amounts.py(), self.0.peaks(&levels)))
    }

    /// What was in use on each seat's node once it was taken.
    fn on_arrival<'py>(&self, amounts: Given<'py>) -> Made<'py> {
        let levels = self.0.levels(self.each_seat(&amounts)?);
        Ok(PyArray1::from_iter(amounts.py(), self.0.stays.iter().map(|stay| levels[stay.start])))
    }

    /// The smallest nodes that the log proves, given what each seat surely and probably held.
    fn estimate<'py>(&self, least: Given<'py>, shares: Given<'py>) -> Made<'py> {
        let division = Division::new(&self.0, self.each_seat(&least)?, self.each_seat(&shares)?);
        Ok(PyArray1::from_vec(least.py(), estimate::sizes(&division)))
    }

    /// The shares, moved among each gang's seats so that they fit nodes of these sizes.
    fn settle<'py>(&self, least: Given<'py>, shares: Given<'py>, sizes: Given<'py>) -> Made<'py> {
        let division = Division::new(&self.0, self.each_seat(&least)?, self.each_seat(&shares)?);
        let sizes = of_length(&sizes, self.0.nodes())?;
        Ok(PyArray1::from_vec(least.py(), division.settle(sizes)))
    }
}

impl Seats {
    fn each_seat<'a>(&self, amounts: &'a Given<'_>) -> PyResult<&'a [i64]> {
        memory::afford(self.0.stays.len() + self.0.nodes(), ROW_BYTES)?;
        of_length(amounts, self.0.stays.len())
    }
}

fn of_length<'a>(values: &'a Given<'_>, length: usize) -> PyResult<&'a [i64]> {
    let values = Some(values.as_slice()?).filter(|values| values.len() == length);
    values.ok_or_else(|| PyValueError::new_err(format!("expected {length} amounts")))
}

/// The most even whole parts of a total, each within its ceiling.
#[pyfunction]
fn even_within(total: i64, ceilings: Many<i64>) -> PyResult<Vec<i64>> {
    memory::afford(ceilings.len(), ROW_BYTES)?;
    let mut parts = vec![0; ceilings.len()];
    division::spread(&mut parts, total.into(), &ceilings);
    Ok(parts)
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Seats>()?;
    module.add_function(wrap_pyfunction!(even_within, module)?)
}

//! A dispatcher's answers.

use pyo3::prelude::*;
use schedlet::cycles;

/// Declares an immutable class whose repr lists its fields. Those after `;` are hidden.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),* $(; $hidden:ident: $hidden_type:ty)? }) => {
        $(#[$meta])*
        #[pyclass(frozen, module = "schedlet.cycles")]
        pub(super) struct $name {
            $(#[pyo3(get)] pub $field: $type,)*
            $(pub $hidden: $hidden_type,)?
        }

        #[pymethods]
        impl $name {
            fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
                let fields = [$(
                    format!("{}={:?}", stringify!($field), this.getattr(stringify!($field))?)
                ),*];
                Ok(format!("{}({})", stringify!($name), fields.join(", ")))
            }
        }
    };
}

record! {
    /// A step for a worker to run now. Hand it back with the result.
    Assignment { step: Py<PyAny>, worker: Py<PyAny>; numbers: cycles::Assignment }
}

record! {
    /// The step that a worker was running when it left, and whether it is given up.
    LostStep { step: Py<PyAny>, losses: u32, abandoned: bool }
}

record! {
    /// A message that a worker needs: "startup", "begin_cycle" or "end_cycle".
    Message { kind: &'static str, worker: Py<PyAny>, cycle: Option<u64> }
}

record! {
    /// How many workers a machine class has, and should have.
    Headcount { present: u32, wanted: u32 }
}

record! {
    /// The open cycle, how many steps are in each state, and how many workers are idle.
    Progress { cycle: Option<u64>, finished: u64, waiting: u32, running: u32, idle: u32 }
}

record! {
    /// A line of the log.
    Event { kind: &'static str, time: f64, cycle: Option<u64>, step: Py<PyAny>, worker: Py<PyAny> }
}

//! An application, and the questions that it answers about a host.

use std::collections::HashMap;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use schedlet::versions::boinc::{BoincHost, BoincReply};
use schedlet::versions::{
    AppVersion, Application, MixBatch, PreparedHost, Usage, VersionVerdict, name_key,
};
use self_cell::{MutBorrow, self_cell};

use super::classes::NativeClasses;
use super::fields::{Fields, whole};
use super::host::NativeHost;
use super::input_error;
use super::usage::{Callback, positions, read_usage, rejection_fields, usage_fields};
use crate::arguments::given;
use crate::errors::InputError;
use crate::memory;

/// The fields of one of Python's records, in order.
type Row<'py> = Bound<'py, PyTuple>;

self_cell!(
    struct ApplicationCell {
        owner: (Py<NativeClasses>, MutBorrow<Vec<u8>>),
        #[covariant]
        dependent: Application,
    }
);

/// An application in the kernel's form. Each question takes a `Host`, a `Context` or `None`, and
/// a planning function or `None`.
#[pyclass(frozen, module = "schedlet._versions")]
pub(crate) struct NativeApplication {
    cell: ApplicationCell,
    class_names: HashMap<u64, String>,
}

/// One question about one host.
pub(crate) struct Question<'a, 'py> {
    pub application: &'a Application<'a>,
    pub described: &'a BoincHost<'a>,
    pub host: &'a PreparedHost<'a>,
    pub planner: Callback<'a, 'py>,
}

#[pymethods]
impl NativeApplication {
    #[new]
    fn new(classes: Py<NativeClasses>, versions: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let (mut rows, mut class_names) = (Vec::new(), HashMap::new());
        for it in versions.iter().map(Fields) {
            let name: String = it.get("plan_class")?;
            let (platform, plan_class) =
                (name_key(&it.get::<String>("platform")?), name_key(&name));
            rows.push(AppVersion { platform, plan_class, number: it.whole("number")? });
            class_names.insert(plan_class, name);
        }
        let owner = (classes, MutBorrow::new(memory::filled(0, Application::bytes(rows.len()))?));
        let cell = ApplicationCell::try_new(owner, |(classes, buffer)| {
            Application::new(buffer.borrow_mut(), classes.get().get().classes(), &rows)
        });
        Ok(Self { cell: cell.map_err(input_error)?, class_names })
    }

    fn select<'py>(
        &self,
        host: &Bound<'py, PyAny>,
        context: &Bound<'py, PyAny>,
        planner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<(usize, Row<'py>)>> {
        let py = host.py();
        self.ask(
            host,
            context,
            planner,
            |Question { application, described, host, mut planner }| {
                let mut usage = Usage::EMPTY;
                let winner = match planner.function {
                    None => application.select(host, &mut usage),
                    Some(_) => application.select_with(host, &mut planner, &mut usage),
                };
                let winner = winner.map_err(|error| planner.error(error))?;
                winner.map(|index| Ok((index, usage_fields(py, &usage, described)?))).transpose()
            },
        )
    }

    /// For each version, whether it is accepted, and its usage or its rejection.
    fn judge<'py>(
        &self,
        host: &Bound<'py, PyAny>,
        context: &Bound<'py, PyAny>,
        planner: Option<&Bound<'py, PyAny>>,
        device: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<(bool, Row<'py>)>> {
        let (py, names, device) = (host.py(), self.classes().get(), device.map(whole).transpose()?);
        self.ask(
            host,
            context,
            planner,
            |Question { application, described, host, mut planner }| {
                let mut usage = Usage::EMPTY;
                let judge = |index| match application.judge(
                    index,
                    host,
                    device,
                    &mut planner,
                    &mut usage,
                ) {
                    Ok(VersionVerdict::Accepted) => {
                        Ok((true, usage_fields(py, &usage, described)?))
                    }
                    Ok(VersionVerdict::Rejected(rejection)) => {
                        Ok((false, rejection_fields(py, &rejection, names, planner.reason.take())?))
                    }
                    Err(error) => Err(planner.error(error)),
                };
                (0..application.len()).map(judge).collect()
            },
        )
    }

    fn mix<'py>(
        &self,
        host: &Bound<'py, PyAny>,
        context: &Bound<'py, PyAny>,
        planner: Option<&Bound<'py, PyAny>>,
        steps_max: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Row<'py>> {
        let (py, steps_max) = (host.py(), steps_max.map(whole::<u64>).transpose()?);
        self.ask(
            host,
            context,
            planner,
            |Question { application, described, host, mut planner }| {
                let mut buffer = memory::filled(0, application.mix_bytes(host))?;
                let steps_max = steps_max.map_or(0, |steps| steps.max(1));
                let mix = application.mix(host, &mut planner, steps_max, &mut buffer);
                let mix = mix.map_err(|error| planner.error(error))?;
                let batch = |it: &MixBatch| {
                    let usage = usage_fields(py, &mix.usages[it.usage as usize], described)?;
                    Ok((it.version, it.jobs, positions(py, it.devices)?, usage))
                };
                let batches: Vec<_> = mix.batches.iter().map(batch).collect::<PyResult<_>>()?;
                (mix.flops, mix.single_flops, mix.proved, mix.steps, batches).into_pyobject(py)
            },
        )
    }

    #[staticmethod]
    fn reply(
        host: &Bound<'_, PyAny>,
        choice: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = given)] flops: Option<f64>,
    ) -> PyResult<String> {
        let (version, mut usage) = (Fields(choice).get("version")?, Usage::EMPTY);
        read_usage(&Fields(choice).get("usage")?, &mut usage)?;
        let (platform, class): (String, String) =
            (Fields(&version).get("platform")?, Fields(&version).get("plan_class")?);
        native(host)?.get().with(host.py().None().bind(host.py()), |host| {
            let reply = BoincReply::new(host, &platform, &class, &usage, flops);
            Ok(reply.map_err(input_error)?.to_string())
        })
    }
}

impl NativeApplication {
    fn classes(&self) -> &NativeClasses {
        self.cell.borrow_owner().0.get()
    }

    pub(crate) fn ask<'py, T>(
        &self,
        host: &Bound<'py, PyAny>,
        context: &Bound<'py, PyAny>,
        function: Option<&Bound<'py, PyAny>>,
        answer: impl FnOnce(Question<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        let class_names = &self.class_names;
        let planner = Callback { function, host, class_names, reason: None, raised: None };
        native(host)?.get().with(context, |described| {
            let (application, mut buffer) = (self.cell.borrow_dependent(), Vec::new());
            let host = &self.classes().prepare(described, &mut buffer)?;
            answer(Question { application, described, host, planner })
        })
    }
}

fn native<'py>(host: &Bound<'py, PyAny>) -> PyResult<Bound<'py, NativeHost>> {
    let copy = host.getattr_opt(intern!(host.py(), "_native"))?;
    copy.and_then(|copy| copy.cast_into().ok())
        .ok_or_else(|| InputError::new_err(format!("{host:?} is not a versions.Host")))
}

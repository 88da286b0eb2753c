//! Usages and rejections, to and from Python, and the planning function that makes some.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use schedlet::versions::boinc::{BoincHost, gpu_kind};
use schedlet::versions::{
    DeviceUsage, FACT_UNKNOWN, FactNames, FactRelation, HOST_DEVICES_MAX, NoPlanner, PreparedHost,
    Rejection, RejectionCause, Usage, VersionPlanner, VersionVerdict, VersionsError,
};

use super::fields::{Fields, whole};
use super::input_error;

/// The positions of a mask's bits.
pub(super) fn positions(py: Python<'_>, mask: u64) -> PyResult<Bound<'_, PyTuple>> {
    let end = u64::BITS - mask.leading_zeros();
    PyTuple::new(py, (0..end).filter(|at| mask >> at & 1 == 1).collect::<Vec<_>>())
}

/// The fields of a `Usage` in order, with each of its devices as a tuple too.
pub(super) fn usage_fields<'py>(
    py: Python<'py>,
    usage: &Usage,
    host: &BoincHost,
) -> PyResult<Bound<'py, PyTuple>> {
    let device =
        |it: &DeviceUsage| Ok((host.type_name(it), it.share, it.memory, positions(py, it.among)?));
    let devices: Vec<_> = usage.devices().iter().map(device).collect::<PyResult<_>>()?;
    let Usage { flops, cpus, threads, memory, peak_flops, .. } = *usage;
    let text = String::from_utf8_lossy(usage.text());
    (flops, cpus, threads, memory, peak_flops, text, devices).into_pyobject(py)
}

pub(super) fn read_usage(given: &Bound<'_, PyAny>, usage: &mut Usage) -> PyResult<()> {
    let it = Fields(given);
    (usage.flops, usage.cpus, usage.peak_flops) =
        (it.get("flops")?, it.get("cpus")?, it.get("peak_flops")?);
    (usage.threads, usage.memory) = (it.whole("threads")?, it.whole("memory")?);
    usage.push_text(it.get::<String>("text")?.as_bytes()).map_err(input_error)?;
    let bit = |position: &Bound<'_, PyAny>| match whole(position)? {
        at @ ..HOST_DEVICES_MAX => Ok(1u64 << at),
        _ => Err(input_error(VersionsError::BadIndex)),
    };
    it.each("devices", |device| {
        let it = Fields(device);
        let kind = gpu_kind(&it.get::<String>("kind")?);
        let among = it.each("among", bit)?.into_iter().fold(0, |mask, bit| mask | bit);
        let used =
            DeviceUsage { kind, share: it.get("share")?, memory: it.whole("memory")?, among };
        usage.push_device(used).map_err(input_error)
    })?;
    Ok(())
}

/// The fields of a `Rejection` in order. `reason` is a planning function's own message.
pub(super) fn rejection_fields<'py>(
    py: Python<'py>,
    rejection: &Rejection,
    names: &dyn FactNames,
    reason: Option<String>,
) -> PyResult<Bound<'py, PyTuple>> {
    use RejectionCause::{DeviceFact, OtherDevices, OtherPlatform, Planner, UnknownClass};
    let (mut condition, mut message) = (String::new(), String::new());
    (rejection.write_condition(names, &mut condition))
        .and_then(|()| rejection.write_message(names, &mut message))
        .map_err(|_| input_error(VersionsError::Internal))?;
    let Rejection { cause, needed, actual, device, .. } = *rejection;
    let has_numbers = !matches!(cause, Planner | OtherPlatform | UnknownClass | OtherDevices);
    let relation = match rejection.relation {
        FactRelation::AtLeast => "at_least",
        FactRelation::AtMost => "at_most",
        FactRelation::Equal => "equal",
        FactRelation::NotEqual => "other_than",
    };
    (
        <&str>::from(cause),
        condition,
        has_numbers.then_some(relation),
        has_numbers.then_some(needed),
        (has_numbers && actual != FACT_UNKNOWN).then_some(actual),
        matches!(cause, DeviceFact | OtherDevices).then_some(device),
        reason.unwrap_or(message),
    )
        .into_pyobject(py)
}

/// A Python function of a class's name and the `Host`, or `None`.
pub(crate) struct Callback<'a, 'py> {
    pub(super) function: Option<&'a Bound<'py, PyAny>>,
    pub(super) host: &'a Bound<'py, PyAny>,
    pub(super) class_names: &'a HashMap<u64, String>,
    /// What the function gave as its reason for declining.
    pub(super) reason: Option<String>,
    pub(super) raised: Option<PyErr>,
}

impl Callback<'_, '_> {
    /// The function's own exception, if that is what failed the call.
    pub(crate) fn error(&mut self, error: VersionsError) -> PyErr {
        self.raised.take().unwrap_or_else(|| input_error(error))
    }

    fn accepts(
        &mut self,
        function: &Bound<'_, PyAny>,
        class: u64,
        usage: &mut Usage,
    ) -> PyResult<bool> {
        let answer = function.call1((self.class_names.get(&class), self.host))?;
        if answer.is_none() || answer.is_instance_of::<PyString>() {
            self.reason = answer.extract()?;
            return Ok(false);
        }
        read_usage(&answer, usage).map(|()| true)
    }
}

impl VersionPlanner for Callback<'_, '_> {
    fn plan(
        &mut self,
        class: u64,
        host: &PreparedHost,
        usage: &mut Usage,
    ) -> Result<VersionVerdict, VersionsError> {
        let Some(function) = self.function else { return NoPlanner.plan(class, host, usage) };
        match self.accepts(function, class, usage) {
            Ok(true) => Ok(VersionVerdict::Accepted),
            Ok(false) => {
                Ok(VersionVerdict::Rejected(Rejection::new(RejectionCause::Planner, 0, 0)))
            }
            Err(error) => {
                self.raised = Some(error);
                Err(VersionsError::CallbackFailed)
            }
        }
    }
}

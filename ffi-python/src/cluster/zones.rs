//! A node's zones and link groups as the kernel takes them, and a member's part of them.

use std::collections::BTreeMap;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use schedlet::{CoreUnit, Grant, ResourceKind, Zone};

use super::NamedCluster;
use super::convert::{Name, exception};
use super::nodes::{DeviceSpec, Node};
use super::resources::Resources;
use crate::errors::InputError;

#[derive(FromPyObject)]
pub(super) struct ZoneSpec {
    cores: Vec<u32>,
    #[pyo3(attribute("_amounts"))]
    amounts: Vec<(String, u64)>,
}

impl NamedCluster {
    /// `core` is the resource that cores count as, and how much of it one is.
    pub(super) fn zones(
        &mut self,
        py: Python<'_>,
        (node, devices): (&Name, &[DeviceSpec]),
        specs: &[ZoneSpec],
        core: &(String, u32),
    ) -> PyResult<(Vec<Zone>, CoreUnit)> {
        let (mut zones, mut unit) = (Vec::new(), CoreUnit::default());
        for spec in specs {
            let mut zone = Zone::new(spec.cores.iter().copied()).map_err(exception)?;
            for (name, amount) in &spec.amounts {
                let resource = self.resource(py, name, ResourceKind::AMOUNT)?;
                zone = zone.with(resource, *amount).map_err(exception)?;
            }
            if !spec.cores.is_empty() {
                let resource = self.resource(py, &core.0, ResourceKind::AMOUNT)?;
                unit = CoreUnit { resource, amount: core.1 };
            }
            zones.push(zone);
        }
        for (position, device) in devices.iter().enumerate() {
            let Some(index) = device.zone else { continue };
            let zone = zones.get_mut(index).ok_or_else(|| {
                let (DeviceSpec { resource, name, .. }, count) = (device, specs.len());
                InputError::new_err(format!(
                    "node {node:?} has no zone {index} for its {resource} '{name}': \
                     it has {count}, numbered from 0"
                ))
            })?;
            zone.devices |= 1 << position;
        }
        Ok((zones, unit))
    }
}

/// The positions in each link group. Two types may use one name for different groups.
pub(super) fn link_groups(devices: &[DeviceSpec]) -> Vec<u64> {
    let mut groups = BTreeMap::<_, u64>::new();
    for (position, device) in devices.iter().enumerate().filter(|(_, it)| it.link.is_some()) {
        *groups.entry((&device.resource, &device.link)).or_default() |= 1 << position;
    }
    groups.into_values().collect()
}

/// A member's cores, and what it takes of each zone. The kernel has no row for a zone that only
/// gives a device, which counts if the member `is_aligned`.
pub(super) fn taken<'py>(
    py: Python<'py>,
    (node, resources): (&Node, &Resources),
    grants: &[Grant],
    is_aligned: impl FnOnce() -> bool,
) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
    let (mut cores, mut parts) = (Vec::new(), BTreeMap::<u32, BTreeMap<u32, i64>>::new());
    for grant in grants {
        if let Some((zone, amount)) = grant.zone_part() {
            let before = cores.len();
            cores.extend(grant.cores());
            let unit = if cores.len() > before { node.core_amount.max(1) } else { 1 };
            *parts.entry(zone).or_default().entry(grant.resource).or_default() +=
                amount as i64 * i64::from(unit);
        }
    }
    let mut of_devices = Vec::new();
    for device in grants.iter().filter(|it| it.is_device()).filter_map(|it| node.device(it.key)) {
        let zone = device.source.bind(py).getattr(intern!(py, "zone"))?;
        of_devices.extend(zone.extract::<Option<u32>>()?);
    }
    if !of_devices.is_empty() && is_aligned() {
        of_devices.into_iter().for_each(|zone| _ = parts.entry(zone).or_default());
    }
    let zones = PyDict::new(py);
    for (zone, amounts) in parts {
        zones.set_item(zone, resources.dict(py, amounts)?)?;
    }
    cores.sort_unstable();
    Ok((PyTuple::new(py, cores)?, zones))
}

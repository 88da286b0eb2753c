//! Nodes by name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use schedlet::{DEVICES_MAX, Label, NodeId, ResourceKind};

use super::NamedCluster;
use super::convert::{Name, exception, exception_about, unknown};
use super::plan::Evicted;
use super::words::Hold;
use super::zones::{ZoneSpec, link_groups};
use crate::errors::{InputError, StateError};
use crate::memory::{self, Exhausted, Many, NAME_BYTES, RECORD_BYTES, reserved};

#[derive(FromPyObject)]
pub(super) struct DeviceSpec {
    #[pyo3(attribute("type"))]
    pub resource: String,
    pub name: String,
    #[pyo3(attribute("_attributes"))]
    attributes: Vec<(String, u64)>,
    shareable: bool,
    pub zone: Option<usize>,
    pub link: Option<String>,
}

#[derive(FromPyObject)]
pub(super) struct NodeSpec<'py> {
    #[pyo3(attribute("totals"))]
    amounts: Vec<(String, u64)>,
    pub(super) devices: Many<Bound<'py, PyAny>>,
    labels: Many<(String, String)>,
    groups: Many<String>,
    taints: Vec<(String, Option<String>)>,
    jobs_max: u32,
    zones: Vec<ZoneSpec>,
    core: (String, u32),
}

pub(crate) struct Device {
    pub key: u64,
    pub resource: u32,
    /// Python's description, with its name and tags.
    pub source: Py<PyAny>,
}

impl Device {
    pub fn name(&self, py: Python<'_>) -> PyResult<String> {
        self.source.getattr(py, intern!(py, "name"))?.extract(py)
    }
}

/// A node as it was last described.
pub(crate) struct Node {
    pub id: NodeId,
    /// Keys rise, so ties go to the node that was added first.
    pub key: u64,
    pub name: Name,
    pub source: Py<PyAny>,
    /// By position, and then any that an update took away while a job held them.
    pub devices: Box<[Device]>,
    /// How much of its resource a core is.
    pub core_amount: u32,
    pub(super) _holds: Box<[Hold]>,
}

impl Node {
    pub fn device(&self, key: u64) -> Option<&Device> {
        self.devices.iter().find(|device| device.key == key)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Nodes {
    pub(super) by_name: HashMap<Name, NodeId>,
    by_slot: Vec<Option<Arc<Node>>>,
    /// The last key given to a node or a device.
    pub(super) last_key: u64,
}

impl Nodes {
    pub fn find(&self, name: &Name) -> PyResult<&Arc<Node>> {
        self.by_name.get(name).map(|&id| &self[id]).ok_or_else(|| {
            let known = self.by_slot.iter().flatten().map(|node| &node.name);
            unknown(format!("the cluster has no node {name:?}"), &name.to_string(), known)
        })
    }

    /// In the order that they were added.
    pub fn in_order(&self) -> Result<Vec<&Arc<Node>>, Exhausted> {
        memory::afford_briefly(self.by_name.len(), NAME_BYTES)?;
        let mut nodes: Vec<_> = self.by_slot.iter().flatten().collect();
        nodes.sort_unstable_by_key(|node| node.key);
        Ok(nodes)
    }

    fn next_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    pub(super) fn insert(&mut self, node: Node) {
        let slot = node.id.slot() as usize;
        self.by_slot.resize(self.by_slot.len().max(slot + 1), None);
        self.by_name.insert(node.name.clone(), node.id);
        self.by_slot[slot] = Some(node.into());
    }
}

impl std::ops::Index<NodeId> for Nodes {
    type Output = Arc<Node>;

    fn index(&self, id: NodeId) -> &Arc<Node> {
        self.by_slot[id.slot() as usize].as_ref().expect("the kernel names only live nodes")
    }
}

impl NamedCluster {
    /// Adds the node that one of Python's `NodeSpec`s describes, or replaces its description.
    pub fn put_node(&mut self, source: &Bound<'_, PyAny>, is_update: bool) -> PyResult<()> {
        let (py, spec) = (source.py(), source.extract::<NodeSpec<'_>>()?);
        let name: Name = source.getattr("name")?.extract()?;
        let old = is_update.then(|| self.nodes.find(&name).cloned()).transpose()?;
        if !is_update && self.nodes.by_name.contains_key(&name) {
            return Err(StateError::new_err(format!("node {name:?} is already in the cluster")));
        }
        reserved(self.nodes.by_name.try_reserve(1))?;
        memory::make_room(&mut self.nodes.by_slot, 1)?;
        self.vocabulary.make_room(spec.groups.len() + spec.labels.len() + 2 * spec.taints.len())?;
        memory::afford(2 + spec.devices.len() / 4, RECORD_BYTES)?;
        for (name, _) in &spec.amounts {
            self.resource(py, name, ResourceKind::AMOUNT)?;
        }
        let known = old.as_ref().map_or(&[][..], |old| &old.devices);
        if spec.devices.len() > DEVICES_MAX {
            let message = format!("node {name:?} has more than {DEVICES_MAX} devices");
            return Err(InputError::new_err(message));
        }
        let listed = spec.devices.iter().map(|it| it.extract()).collect::<PyResult<Vec<_>>>()?;
        let (mut devices, rows) = self.devices(py, &name, (&spec.devices, &listed), known)?;
        let (zones, core) = self.zones(py, (&name, &listed), &spec.zones, &spec.core)?;
        if let Some(old) = &old {
            let held = self.held_devices(old.id)?;
            let is_gone = |old: &&Device| rows.iter().all(|row| row.key != old.key);
            let kept = known.iter().filter(is_gone).filter(|it| held.contains(&it.key));
            devices.extend(kept.map(|it| Device { source: it.source.clone_ref(py), ..*it }));
        }
        let mut holds = Vec::new();
        let mut labels = self.vocabulary.memberships(&spec.groups, &mut holds);
        labels.extend(spec.labels.iter().map(|(label, value)| Label {
            label: self.vocabulary.label(label, &mut holds),
            value: self.vocabulary.value(value, &mut holds),
        }));
        let node = schedlet::Node {
            key: old.as_ref().map_or_else(|| self.nodes.next_key(), |old| old.key),
            amounts: &self.resources.vector(&spec.amounts)?,
            devices: &rows,
            labels: &labels,
            taints: &self.vocabulary.taints(&spec.taints, &mut holds),
            jobs_max: spec.jobs_max,
            core,
            links: &link_groups(&listed),
            zones: &zones,
        };
        let id = self.storage.call(|kernel, _| match &old {
            Some(old) => kernel.update_node(old.id, &node).map(|()| old.id),
            None => kernel.add_node(&node),
        });
        let id = id.map_err(|error| exception_about("node", &name, error))?;
        let (key, source) = (node.key, source.clone().unbind());
        let (devices, _holds) = (devices.into(), holds.into());
        self.nodes.insert(Node {
            id,
            key,
            name,
            source,
            devices,
            core_amount: core.amount,
            _holds,
        });
        Ok(())
    }

    /// A device keeps its key for as long as it keeps its type and name.
    fn devices(
        &mut self,
        py: Python<'_>,
        node: &Name,
        (sources, specs): (&[Bound<'_, PyAny>], &[DeviceSpec]),
        known: &[Device],
    ) -> PyResult<(Vec<Device>, Vec<schedlet::Device>)> {
        let wrong = |what: String| InputError::new_err(format!("node {node:?} {what}"));
        let (mut devices, mut rows) = (Vec::with_capacity(sources.len()), Vec::new());
        let keyed = |device: &Device| Ok(((device.resource, device.name(py)?), device.key));
        let (keys, mut seen) =
            (known.iter().map(keyed).collect::<PyResult<HashMap<_, _>>>()?, Vec::new());
        for (source, spec) in sources.iter().zip(specs) {
            let resource = self.resource(py, &spec.resource, ResourceKind::DEVICE)?;
            let identity = (resource, spec.name.clone());
            if seen.contains(&identity) {
                return Err(wrong(format!("lists the {} '{}' twice", spec.resource, identity.1)));
            }
            let key = keys.get(&identity).copied().unwrap_or_else(|| self.nodes.next_key());
            seen.push(identity);
            let shareable = spec.shareable;
            let mut row = schedlet::Device { key, resource, shareable, ..Default::default() };
            for (attribute, value) in &spec.attributes {
                row.attributes[self.attribute(resource, attribute)?] = *value;
            }
            rows.push(row);
            devices.push(Device { key, resource, source: source.clone().unbind() });
        }
        Ok((devices, rows))
    }

    /// The keys of the devices that the jobs on a node hold.
    fn held_devices(&mut self, node: NodeId) -> PyResult<HashSet<u64>> {
        self.afford_members_on(node, NAME_BYTES)?;
        let held = self.storage.call(|kernel, rows| {
            let mut keys = HashSet::new();
            for job in kernel.node_jobs(node)?.collect::<HashSet<_>>() {
                let grants = kernel.holdings(job, rows)?.grants.iter();
                keys.extend(grants.filter(|grant| grant.is_device()).map(|grant| grant.key));
            }
            Ok(keys)
        });
        held.map_err(exception)
    }

    /// Checks that there is memory for so many bytes for each member on a node.
    pub(super) fn afford_members_on(&self, node: NodeId, bytes: usize) -> PyResult<()> {
        let members = self.storage.kernel().node(node).map_err(exception)?.members;
        Ok(memory::afford_briefly(members as usize, bytes)?)
    }

    pub(super) fn fail_node(&mut self, name: &Name) -> PyResult<Vec<Evicted>> {
        let id = self.nodes.find(name)?.id;
        self.afford_members_on(id, RECORD_BYTES)?;
        let lost = self.storage.call(|kernel, rows| Ok(kernel.fail_node(id, rows)?.to_vec()));
        let lost = lost.map_err(exception)?;
        let evicted = self.evicted(&lost, None);
        self.forget_ended(&lost);
        Ok(evicted)
    }

    pub(super) fn remove_node(&mut self, name: &Name) -> PyResult<Vec<Evicted>> {
        let (id, evicted) = (self.nodes.find(name)?.id, self.fail_node(name)?);
        self.storage
            .call(|kernel, rows| kernel.remove_node(id, rows).map(drop))
            .map_err(exception)?;
        self.nodes.by_name.remove(name);
        self.nodes.by_slot[id.slot() as usize] = None;
        Ok(evicted)
    }
}

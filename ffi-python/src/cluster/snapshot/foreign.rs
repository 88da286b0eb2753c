//! Names and descriptions for a cluster that Rust or C saved, which has only keys and numbers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use schedlet::{
    ATTRIBUTES_MAX, Level, LimitId, MEMORY_ATTRIBUTE, NodeId, QueueId, RequestId, RequestShape,
    Resource, ResourceKind, SelectorTest, Topology, Zone,
};

use super::names::{Names, NodeRow, last_of, node_words, parts_of, terms_row, words_of};
use crate::cluster::NamedCluster;
use crate::cluster::convert::{Name, call, exception};
use crate::cluster::limit_groups::LimitNames;

/// The resource of each device that a job holds, by its node and key.
type HeldDevices = HashMap<NodeId, BTreeMap<u64, u32>>;

fn make(
    py: Python<'_>,
    function: &str,
    arguments: impl for<'py> PyCallArgs<'py>,
) -> PyResult<Py<PyAny>> {
    call(py, "schedlet.cluster.foreign", function, arguments).map(Bound::unbind)
}

/// A name cannot be an integer of 2^63 or more.
fn name_of(key: u64) -> Name {
    key.try_into().map_or_else(|_| Name::Text(key.to_string().into()), Name::Number)
}

/// The key and name of each limit. One whose key an earlier one has is named by its slot too.
fn limit_names(kernel: &schedlet::Cluster<'_>) -> schedlet::Result<HashMap<LimitId, (u64, Name)>> {
    let mut keys = BTreeSet::new();
    let each = kernel.limits().map(|id| {
        let key = kernel.limit(id)?.spec.key;
        let with_slot = || Name::Text(format!("{key}/{}", id.slot()).into());
        Ok((id, (key, if keys.insert(key) { name_of(key) } else { with_slot() })))
    });
    each.collect()
}

fn attribute_name(attribute: usize) -> String {
    if attribute == MEMORY_ATTRIBUTE { "memory".into() } else { format!("attribute{attribute}") }
}

fn attributes(values: &[u64; ATTRIBUTES_MAX]) -> Vec<(String, u64)> {
    let given = values.iter().enumerate().filter(|&(_, &value)| value > 0);
    given.map(|(attribute, &value)| (attribute_name(attribute), value)).collect()
}

fn taints(taints: impl Iterator<Item = schedlet::Taint>) -> Vec<(u32, u32)> {
    taints.map(|it| (it.key, it.value)).collect()
}

/// The number of a level's label, or `None` for the level of nodes, with a number of members.
type LevelRow = (Option<u32>, u32);

/// The levels of a topology's fields in turn.
fn levels(topology: &Topology) -> [Option<LevelRow>; 4] {
    let row = |level: Level, members| ((level != Level::NODE).then_some(level.0), members);
    let [required, preferred] =
        [topology.required, topology.preferred].map(|it| it.map(|level| row(level, 0)));
    let [segment, spread] =
        [topology.segment, topology.spread].map(|it| it.map(|it| row(it.level, it.members)));
    [required, preferred, segment, spread]
}

impl NamedCluster {
    pub(super) fn make_up_names(&mut self, py: Python<'_>, given: &[String]) -> PyResult<Names> {
        let mut names = Names::default();
        for number in 0..self.resources_in_use().map_err(exception)?.max(given.len()) {
            let name = given.get(number).cloned().unwrap_or_else(|| format!("resource{number}"));
            let attributes = match self.storage.kernel().resource(number as u32) {
                Ok(it) if it.spec.kind == ResourceKind::DEVICE => {
                    (0..ATTRIBUTES_MAX).map(attribute_name).collect()
                }
                _ => vec![String::new()],
            };
            names.resources.push((name, attributes, false));
        }
        self.name_resources(py, names.resources.clone(), false)?;

        let (mut words, mut accesses) = (<[Vec<u32>; 2]>::default(), BTreeSet::new());
        let (mut requests, mut held) = (HashMap::new(), HeldDevices::new());
        let queues =
            self.storage.kernel().queues().map(|id| Ok((id, self.storage.kernel().queue(id)?.key)));
        let queues = queues.collect::<schedlet::Result<Vec<_>>>().map_err(exception)?;
        let queue_name = |id, key| (id != QueueId::default()).then(|| name_of(key));
        let default = || Name::Text("default".into());
        names.queues = queues
            .iter()
            .map(|&(id, key)| (key, queue_name(id, key).unwrap_or_else(default)))
            .collect();
        let queues = HashMap::<_, _>::from_iter(queues);
        let limits = limit_names(self.storage.kernel()).map_err(exception)?;
        names.limits = self.storage.kernel().limits().map(|id| limits[&id].clone()).collect();
        for id in self.storage.kernel().jobs().collect::<Vec<_>>() {
            let spec = self.storage.kernel().job(id).map_err(exception)?.spec;
            self.note_held_devices(id, &mut held).map_err(exception)?;
            if let std::collections::hash_map::Entry::Vacant(new) = requests.entry(spec.request) {
                self.storage
                    .once(|it| words_of(it, spec.request, &mut words))
                    .map_err(exception)?;
                new.insert(names.requests.len());
                names.requests.push(self.describe_request(py, spec.request)?);
            }
            let queue = queues.get(&spec.queue).and_then(|&key| queue_name(spec.queue, key));
            let access = (spec.access > 0).then(|| name_of(spec.access.into()));
            accesses.insert(spec.access);
            names.job_keys.push(spec.key);
            names.job_names.push(name_of(spec.key));
            names.job_terms.push(names.terms.len());
            let mut listed = [Vec::new(), Vec::new()];
            for it in self.storage.kernel().limit_group(spec.limits).into_iter().flatten() {
                listed[usize::from(it.is_exempt)].push(limits[&it.limit].1.clone());
            }
            let [held_to, counts_in] = listed;
            let listed = LimitNames::new(held_to, counts_in)?;
            names.terms.push(terms_row(requests[&spec.request], (queue, access), &listed, &spec));
        }
        for id in self.storage.kernel().nodes() {
            let own = node_words(self.storage.kernel(), id).map_err(exception)?;
            words.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
            names.nodes.push(self.describe_node(py, id, held.remove(&id).unwrap_or_default())?);
        }
        for (_, key, access) in self.kernel_windows()? {
            names.windows.push((key, name_of(key)));
            accesses.insert(access);
        }

        words[0].extend(self.storage.kernel().levels());
        let [labels, values] = words.map(BTreeSet::from_iter);
        names.labels = labels.into_iter().map(|it| (it, "label".into(), it.to_string())).collect();
        names.values = values.range(1..).map(|&it| (it, it.to_string())).collect();
        names.accesses = accesses.range(1..).map(|&it| (it, name_of(it.into()))).collect();
        names.last_keys = [
            last_of(names.nodes.iter().flat_map(|it| it.3.iter().copied().chain([it.0]))),
            last_of(names.queues.iter().map(|it| it.0)),
            last_of(names.windows.iter().map(|it| it.0)),
            last_of(names.job_keys.iter().copied()),
        ];
        Ok(names)
    }

    /// One more than the last resource that anything has, asks for or limits.
    fn resources_in_use(&mut self) -> schedlet::Result<usize> {
        self.storage.call(|kernel, rows| {
            let mut used = BTreeSet::new();
            for resource in 0..kernel.capacity().resources as u32 {
                let it = kernel.resource(resource)?;
                used.extend(
                    (it.spec != Resource::default() || it.capacity > 0).then_some(resource),
                );
            }
            for id in kernel.queues() {
                let (queue, held) = (kernel.queue(id)?, kernel.allocation(id)?.collect::<Vec<_>>());
                let lists = [
                    queue.caps,
                    queue.demand.unwrap_or_default(),
                    queue.guarantee.unwrap_or_default(),
                    &held,
                ];
                used.extend(
                    lists
                        .iter()
                        .filter_map(|it| it.iter().rposition(|&it| it > 0))
                        .map(|it| it as u32),
                );
            }
            for id in kernel.nodes() {
                for zone in kernel.node_zones(id)? {
                    used.extend(zone.amounts.iter().map(|it| it.resource));
                    used.insert(kernel.node_core(id)?.resource);
                }
            }
            for id in kernel.limits() {
                let limit = kernel.limit(id)?.spec;
                used.extend(limit.measure.has_resource().then_some(limit.resource));
            }
            for id in kernel.windows() {
                used.extend(kernel.window(id, rows)?.grants.iter().map(|it| it.resource));
            }
            let requests = kernel.jobs().map(|id| Ok(kernel.job(id)?.spec.request));
            let mut requests = requests.collect::<schedlet::Result<BTreeSet<_>>>()?;
            while let Some(id) = requests.pop_last() {
                requests.extend(parts_of(kernel, id)?);
                if let RequestShape::Plain(request) = kernel.request(id)? {
                    used.extend(request.amounts.iter().map(|it| it.resource));
                    used.extend(request.needs.iter().map(|it| it.resource));
                }
            }
            Ok(used.last().map_or(0, |&last| last as usize + 1))
        })
    }

    fn note_held_devices(
        &mut self,
        job: schedlet::JobId,
        held: &mut HeldDevices,
    ) -> schedlet::Result<()> {
        let mut note = |placements: &[schedlet::Placement], grants: &[schedlet::Grant]| {
            for placement in placements {
                for grant in
                    placement.grants(grants).unwrap_or_default().iter().filter(|it| it.is_device())
                {
                    held.entry(placement.node).or_default().insert(grant.key, grant.resource);
                }
            }
        };
        self.storage.call(|kernel, rows| {
            kernel.holdings(job, rows).map(|it| note(it.placements, it.grants))
        })
    }

    /// `held` may have devices that the node has lost.
    fn describe_node(
        &self,
        py: Python<'_>,
        id: NodeId,
        mut held: BTreeMap<u64, u32>,
    ) -> PyResult<NodeRow> {
        let kernel = self.storage.kernel();
        let status = kernel.node(id).map_err(exception)?;
        let mut rows = Vec::new();
        while let Some(it) = kernel.node_device(id, rows.len() as u32).map_err(exception)? {
            held.remove(&it.spec.key);
            rows.push(it.spec);
        }
        rows.extend(held.into_iter().map(|(key, resource)| schedlet::Device {
            key,
            resource,
            ..Default::default()
        }));
        let zones: Vec<_> = kernel.node_zones(id).map_err(exception)?.collect();
        let links: Vec<_> = kernel.node_links(id).map_err(exception)?.collect();
        let device = |(position, it): (u32, &schedlet::Device)| {
            let has_it = |positions: u64| positions.unbounded_shr(position) & 1 == 1;
            let zone = zones.iter().position(|zone| has_it(zone.devices));
            let link = links.iter().position(|&group| has_it(group));
            let kind = self.resources.get(it.resource).name.clone();
            make(py, "device", (kind, it.key, it.shareable, attributes(&it.attributes), zone, link))
        };
        let devices = (0..).zip(&rows).map(device).collect::<PyResult<Vec<_>>>()?;
        let listed: Vec<_> =
            devices[..status.devices as usize].iter().map(|it| it.clone_ref(py)).collect();
        let amounts = (0..).zip(&self.resources.list).map(|(number, it)| match it.kind {
            ResourceKind::AMOUNT => kernel.node_capacity(id, number).unwrap_or(0),
            _ => 0,
        });
        let amounts = self.resources.parsed(&amounts.collect::<Vec<_>>());
        let labels: Vec<_> =
            kernel.node_labels(id).map_err(exception)?.map(|it| (it.label, it.value)).collect();
        let (name, taints) =
            (name_of(status.key), taints(kernel.node_taints(id).map_err(exception)?));
        let name_of = |resource| self.resources.get(resource).name.clone();
        let zone = |zone: &Zone| {
            let amounts = zone.amounts.iter().filter(|it| it.amount > 0);
            let amounts = amounts.map(|it| (name_of(it.resource), it.amount));
            (Vec::from_iter(zone.core_numbers()), Vec::from_iter(amounts))
        };
        let zones: Vec<_> = zones.iter().map(zone).collect();
        let core = kernel.node_core(id).map_err(exception)?;
        let has_cores = zones.iter().any(|(cores, _)| !cores.is_empty());
        let core = has_cores.then(|| (name_of(core.resource), core.amount.max(1)));
        let parts = (name.clone(), amounts, listed, labels, taints, status.jobs_max, zones, core);
        let source = make(py, "node", parts)?;
        Ok((status.key, name, source, rows.iter().map(|it| it.key).collect(), devices))
    }

    fn describe_request(&mut self, py: Python<'_>, id: RequestId) -> PyResult<Py<PyAny>> {
        let parts = self.storage.once(|kernel| parts_of(kernel, id)).map_err(exception)?;
        let parts = parts.into_iter().map(|part| self.describe_request(py, part));
        let (parts, resources) = (parts.collect::<PyResult<Vec<_>>>()?, &self.resources);
        self.storage.once(|kernel| match kernel.request(id).map_err(exception)? {
            RequestShape::Plain(request) => {
                let asks = request.amounts.iter().map(|ask| {
                    let it = resources.get(ask.resource);
                    (it.name.clone(), it.parsed(ask.min), it.parsed(ask.preferred))
                });
                let needs = request.needs.iter().map(|it| {
                    let (kind, floors) =
                        (resources.get(it.resource).name.clone(), attributes(&it.floors));
                    (kind, it.min, it.preferred, it.share, it.memory, it.among, floors)
                });
                let conditions = request.selectors.iter().map(|it| {
                    let has_value = matches!(it.test, SelectorTest::IS | SelectorTest::IS_NOT);
                    let is_negated = matches!(it.test, SelectorTest::IS_NOT | SelectorTest::ABSENT);
                    (it.label, has_value.then_some(it.value), is_negated, it.or_else)
                });
                let lists =
                    (Vec::from_iter(asks), Vec::from_iter(needs), Vec::from_iter(conditions));
                let tolerations = taints(request.tolerations.iter().copied());
                let (exclusive, align) = (request.exclusive, request.align as u32);
                make(py, "request", (lists.0, lists.1, lists.2, tolerations, exclusive, align))
            }
            RequestShape::Alternatives => {
                let speeds = kernel.alternatives(id).map_err(exception)?.map(|it| it.speed);
                make(py, "alternatives", (parts, Vec::from_iter(speeds)))
            }
            RequestShape::Gang { uniform_label, one_per_node, topology, .. } => {
                let counts = kernel.members(id).map_err(exception)?.map(|it| it.count);
                let counts = Vec::from_iter(counts);
                make(py, "gang", (parts, counts, uniform_label, one_per_node, levels(&topology)))
            }
        })
    }
}

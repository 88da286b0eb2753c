//! All that Python knows of a cluster and the kernel does not, as plain lists.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::prelude::*;
use schedlet::{Cluster, RequestId, RequestShape, WindowId};

use crate::cluster::NamedCluster;
use crate::cluster::convert::{Name, exception};
use crate::cluster::jobs::{Job, Terms};
use crate::cluster::limit_groups::{Groups, LimitNames};
use crate::cluster::nodes::{Device, Node, NodeSpec};
use crate::cluster::words::{Hold, Meaning};
use crate::errors::InputError;

/// Key, name and `NodeSpec`, and the key and `Device` of each device.
pub(super) type NodeRow = (u64, Name, Py<PyAny>, Vec<u64>, Vec<Py<PyAny>>);
/// The request's index, queue, access, priority, rank, preemptible, time limits, `members_min`, `limits`,
/// `counts_in` and billing rate.
pub(super) type TermsRow = (
    usize,
    Option<Name>,
    Option<Name>,
    i32,
    i32,
    bool,
    u64,
    u64,
    u32,
    Vec<Name>,
    Vec<Name>,
    Option<f32>,
);

/// `docs/snapshot-format.md` describes it. Nodes, queues, limits, windows and jobs are in the kernel's
/// order.
#[derive(Default, FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Names {
    /// Name, attributes, and whether those were declared.
    pub resources: Vec<(String, Vec<String>, bool)>,
    pub amounts_declared: bool,
    /// Number, kind and text.
    pub labels: Vec<(u32, String, String)>,
    pub values: Vec<(u32, String)>,
    /// Each pattern's label, and those of the groups that it stands for.
    pub patterns: Vec<(u32, Vec<u32>)>,
    pub accesses: Vec<(u32, Name)>,
    pub nodes: Vec<NodeRow>,
    pub queues: Vec<(u64, Name)>,
    /// The bounds of one limit have the same name.
    pub limits: Vec<(u64, Name)>,
    pub windows: Vec<(u64, Name)>,
    pub requests: Vec<Py<PyAny>>,
    pub terms: Vec<TermsRow>,
    pub job_keys: Vec<u64>,
    pub job_names: Vec<Name>,
    pub job_terms: Vec<usize>,
    /// The ids of the requests that Python had added, which a loaded cluster lets go of.
    pub added_requests: Vec<u64>,
    /// The last given to a node or device, a queue, a window and a job.
    pub last_keys: [u64; 4],
}

pub(super) fn mismatch() -> PyErr {
    InputError::new_err("the names in the snapshot's note are not those of its cluster")
}

fn ensure(holds: bool) -> PyResult<()> {
    if holds { Ok(()) } else { Err(mismatch()) }
}

fn twice(noun: &str, name: &Name) -> PyErr {
    InputError::new_err(format!("the snapshot has two {noun}s that are both called {name:?}"))
}

/// New keys count on from here. A host's keys may be hashes, after the largest of which is no room.
pub(super) fn last_of(keys: impl Iterator<Item = u64>) -> u64 {
    keys.filter(|&key| key < 1 << 62).max().unwrap_or(0)
}

pub(super) fn terms_row(
    request: usize,
    (queue, access): (Option<Name>, Option<Name>),
    limits: &LimitNames,
    row: &schedlet::Job,
) -> TermsRow {
    let schedlet::Job { priority, rank, preemptible, time_limit, time_limit_min, .. } = *row;
    (
        request,
        queue,
        access,
        priority,
        rank,
        preemptible,
        time_limit,
        time_limit_min,
        row.members_min,
        limits.those(false),
        limits.those(true),
        row.billing,
    )
}

fn terms_of(py: Python<'_>, requests: &[Py<PyAny>], row: TermsRow) -> PyResult<Arc<Terms>> {
    let (
        request,
        queue,
        access,
        priority,
        rank,
        preemptible,
        time_limit,
        time_limit_min,
        members_min,
        limits,
        counts_in,
        billing,
    ) = row;
    let row = schedlet::Job {
        priority,
        rank,
        preemptible,
        time_limit,
        time_limit_min,
        members_min,
        billing,
        ..Default::default()
    };
    let limits = LimitNames::new(limits, counts_in).map_err(|_| mismatch())?;
    let request = requests.get(request).ok_or_else(mismatch)?.bind(py).clone();
    Terms::new(request, queue, access, limits, row).map(Arc::new).map_err(|_| mismatch())
}

/// The requests that one is made of.
pub(super) fn parts_of(
    kernel: &mut Cluster<'_>,
    id: RequestId,
) -> schedlet::Result<Vec<RequestId>> {
    Ok(match kernel.request(id)? {
        RequestShape::Plain(_) => Vec::new(),
        RequestShape::Alternatives => kernel.alternatives(id)?.map(|it| it.request).collect(),
        RequestShape::Gang { once, .. } => {
            kernel.members(id)?.map(|it| it.request).chain(once).collect()
        }
    })
}

/// Lists the labels and the values that a request and its parts name.
pub(super) fn words_of(
    kernel: &mut Cluster<'_>,
    id: RequestId,
    words: &mut [Vec<u32>; 2],
) -> schedlet::Result<()> {
    let [labels, values] = words;
    match kernel.request(id)? {
        RequestShape::Plain(request) => {
            labels.extend(request.selectors.iter().map(|it| it.label));
            values.extend(request.selectors.iter().map(|it| it.value));
            values.extend(request.tolerations.iter().flat_map(|it| [it.key, it.value]));
        }
        RequestShape::Gang { uniform_label, .. } => labels.extend(uniform_label),
        RequestShape::Alternatives => {}
    }
    parts_of(kernel, id)?.into_iter().try_for_each(|part| words_of(kernel, part, words))
}

/// The labels and the values that a node has.
pub(super) fn node_words(
    kernel: &Cluster<'_>,
    id: schedlet::NodeId,
) -> schedlet::Result<[Vec<u32>; 2]> {
    let (labels, mut values): (_, Vec<_>) =
        kernel.node_labels(id)?.map(|it| (it.label, it.value)).unzip();
    values.extend(kernel.node_taints(id)?.flat_map(|it| [it.key, it.value]));
    Ok([labels, values])
}

impl NamedCluster {
    /// Each window's id, key and access.
    pub(super) fn kernel_windows(&mut self) -> PyResult<Vec<(WindowId, u64, u32)>> {
        let read = self.storage.call(|kernel, rows| {
            let read = |id| kernel.window(id, rows).map(|it| (id, it.key, it.access));
            kernel.windows().map(read).collect()
        });
        read.map_err(exception)
    }

    pub(super) fn names(&mut self, py: Python<'_>) -> PyResult<Names> {
        let windows = self.kernel_windows()?.into_iter();
        let windows =
            windows.filter_map(|(_, key, _)| Some((key, self.windows.name(key)?.clone())));
        let kernel = self.storage.kernel();
        let node = |id| {
            let node = &self.nodes[id];
            let (keys, devices) =
                node.devices.iter().map(|it| (it.key, it.source.clone_ref(py))).unzip();
            (node.key, node.name.clone(), node.source.clone_ref(py), keys, devices)
        };
        let queues: HashMap<_, _> =
            self.queues.by_name.iter().map(|(name, &(key, id))| (id, (key, name))).collect();
        let limits = self.limits.names_by_id();
        let label = |(number, meaning): (u32, &Meaning)| {
            let (kind, text) = meaning.parts();
            (number, kind.into(), text.into())
        };
        let mut names = Names {
            resources: self
                .resources
                .list
                .iter()
                .map(|it| (it.name.clone(), it.attributes.clone(), it.is_closed))
                .collect(),
            amounts_declared: self.resources.is_closed,
            labels: self.vocabulary.labels().map(label).collect(),
            values: self.vocabulary.values().map(|(number, text)| (number, text.clone())).collect(),
            patterns: self.vocabulary.patterns().collect(),
            accesses: self.windows.accesses.iter().map(|(name, &it)| (it, name.clone())).collect(),
            nodes: kernel.nodes().map(node).collect(),
            queues: kernel.queues().map(|id| (queues[&id].0, queues[&id].1.clone())).collect(),
            limits: kernel.limits().map(|id| (limits[&id].0, limits[&id].1.clone())).collect(),
            windows: windows.collect(),
            added_requests: self.requests.ids().map(id_number).collect(),
            last_keys: [
                self.nodes.last_key,
                self.queues.last_key,
                self.windows.last_key,
                self.jobs.last_key,
            ],
            ..Names::default()
        };
        // The order of a hash table differs from run to run, and a snapshot should not.
        names.accesses.sort_unstable_by_key(|it| it.0);
        names.added_requests.sort_unstable();
        let (mut requests, mut all_terms) = (HashMap::new(), HashMap::new());
        for (key, Job { name, terms }) in self.jobs.in_slots() {
            let index = *all_terms.entry(Arc::as_ptr(terms)).or_insert_with(|| {
                let request = *requests.entry(terms.request.as_ptr()).or_insert_with(|| {
                    names.requests.push(terms.request.clone_ref(py));
                    names.requests.len() - 1
                });
                let own = (terms.queue.clone(), terms.access.clone());
                names.terms.push(terms_row(request, own, &terms.limits, &terms.row));
                names.terms.len() - 1
            });
            names.job_keys.push(key);
            names.job_names.push(name.clone());
            names.job_terms.push(index);
        }
        Ok(names)
    }

    /// Gives them to a cluster that has just been loaded, and checks that they are its own.
    pub(super) fn take_names(&mut self, py: Python<'_>, mut names: Names) -> PyResult<()> {
        ensure(names.last_keys.iter().all(|&key| key < 1 << 63))?;
        [self.nodes.last_key, self.queues.last_key, self.windows.last_key, self.jobs.last_key] =
            names.last_keys;
        self.name_resources(py, std::mem::take(&mut names.resources), names.amounts_declared)?;
        for (number, kind, text) in names.labels.drain(..) {
            self.vocabulary.restore_label(number, Meaning::of(&kind, text).ok_or_else(mismatch)?);
        }
        names.values.drain(..).for_each(|(it, text)| self.vocabulary.restore_value(it, text));
        for (label, groups) in std::mem::take(&mut names.patterns) {
            let groups = self.holds(&[groups, Vec::new()])?;
            self.vocabulary.restore_pattern(label, groups);
        }
        self.vocabulary.levels =
            self.holds(&[self.storage.kernel().levels().into(), Vec::new()])?;
        self.name_nodes(py, std::mem::take(&mut names.nodes))?;
        self.name_queues(&names.queues)?;
        self.name_limits(&names.limits)?;
        self.name_windows(&names.windows, &names.accesses)?;
        self.name_jobs(py, names)
    }

    fn holds(&mut self, words: &[Vec<u32>; 2]) -> PyResult<Vec<Hold>> {
        self.vocabulary.hold_numbers(words).ok_or_else(mismatch)
    }

    fn name_nodes(&mut self, py: Python<'_>, rows: Vec<NodeRow>) -> PyResult<()> {
        let ids: Vec<_> = self.storage.kernel().nodes().collect();
        ensure(ids.len() == rows.len())?;
        for (id, (key, name, source, keys, sources)) in ids.into_iter().zip(rows) {
            let kernel = self.storage.kernel();
            let status = kernel.node(id).map_err(exception)?;
            let listed = source.extract::<NodeSpec<'_>>(py).map_err(|_| mismatch())?.devices.len();
            ensure(status.key == key && listed == status.devices as usize)?;
            ensure(keys.len() == sources.len() && keys.len() >= listed)?;
            for (position, &key) in (0..status.devices).zip(&keys) {
                let device = kernel.node_device(id, position).map_err(exception)?;
                ensure(device.is_some_and(|it| it.spec.key == key))?;
            }
            if self.nodes.by_name.contains_key(&name) {
                return Err(twice("node", &name));
            }
            let devices = keys.into_iter().zip(sources).map(|(key, source)| {
                let kind = source.bind(py).getattr(pyo3::intern!(py, "type"))?;
                Ok(Device { key, resource: self.resources.find(kind.extract()?)?.0, source })
            });
            let devices = devices.collect::<PyResult<_>>().map_err(|_| mismatch())?;
            let core_amount = kernel.node_core(id).map_err(exception)?.amount;
            let _holds = self.holds(&node_words(kernel, id).map_err(exception)?)?.into();
            self.nodes.insert(Node { id, key, name, source, devices, core_amount, _holds });
        }
        Ok(())
    }

    fn name_queues(&mut self, rows: &[(u64, Name)]) -> PyResult<()> {
        let kernel = self.storage.kernel();
        ensure(kernel.queues().count() == rows.len())?;
        self.queues.by_name.clear();
        self.queues.by_key.clear();
        for (id, (key, name)) in kernel.queues().zip(rows) {
            ensure(kernel.queue(id).map_err(exception)?.key == *key)?;
            if self.queues.by_name.insert(name.clone(), (*key, id)).is_some() {
                return Err(twice("queue", name));
            }
            self.queues.by_key.insert(*key, name.clone());
        }
        Ok(())
    }

    fn name_limits(&mut self, rows: &[(u64, Name)]) -> PyResult<()> {
        let kernel = self.storage.kernel();
        ensure(kernel.limits().count() == rows.len())?;
        self.limits = Default::default();
        for (id, (key, name)) in kernel.limits().zip(rows) {
            let spec = kernel.limit(id).map_err(exception)?.spec;
            let is_named = (spec.resource as usize) < self.resources.list.len();
            ensure(spec.key == *key && (is_named || !spec.measure.has_resource()))?;
            self.limits.insert(name, *key, id);
        }
        self.limits.last_key = last_of(rows.iter().map(|it| it.0));
        self.limits.groups = Groups::of(kernel).map_err(exception)?;
        Ok(())
    }

    fn name_windows(&mut self, rows: &[(u64, Name)], accesses: &[(u32, Name)]) -> PyResult<()> {
        let (own, names) = (self.kernel_windows()?, HashMap::<_, _>::from_iter(rows.to_vec()));
        self.windows.restore_accesses(accesses);
        let accesses = HashMap::<_, _>::from_iter(accesses.to_vec());
        for (id, key, access) in own {
            let name = names.get(&key).ok_or_else(mismatch)?;
            if self.windows.by_name.insert(name.clone(), (key, id)).is_some() {
                return Err(twice("window", name));
            }
            self.windows.by_key.insert(key, (name.clone(), accesses.get(&access).cloned()));
        }
        Ok(())
    }

    fn name_jobs(&mut self, py: Python<'_>, names: Names) -> PyResult<()> {
        let terms = names.terms.into_iter().map(|row| terms_of(py, &names.requests, row));
        let terms = terms.collect::<PyResult<Vec<_>>>()?;
        let ids: Vec<_> = self.storage.kernel().jobs().collect();
        ensure(
            [names.job_keys.len(), names.job_names.len(), names.job_terms.len()] == [ids.len(); 3],
        )?;
        let (mut requests, mut latest) = (HashMap::new(), vec![None; terms.len()]);
        let rows = names.job_keys.into_iter().zip(names.job_names).zip(names.job_terms);
        for (id, ((key, name), index)) in ids.into_iter().zip(rows) {
            let spec = self.storage.kernel().job(id).map_err(exception)?.spec;
            let job = Job { name, terms: terms.get(index).ok_or_else(mismatch)?.clone() };
            if self.jobs.contains(&job.name) {
                return Err(twice("job", &job.name));
            }
            ensure(spec.key == key && self.jobs.get(key).is_none())?;
            self.jobs.make_room()?;
            self.jobs.insert(&job, key, id);
            if latest[index].replace(spec.request) != Some(spec.request) {
                requests.insert((spec.request, job.terms.request.as_ptr()), index);
            }
        }
        for ((id, _), index) in requests {
            let words = &mut Default::default();
            self.storage.once(|kernel| words_of(kernel, id, words)).map_err(exception)?;
            let holds = self.holds(words)?;
            self.requests.inherit(&terms[index].prepared, holds);
        }
        // Its jobs keep the requests that they need.
        let mut remove = |id| self.storage.once(|kernel| kernel.remove_request(id));
        names
            .added_requests
            .into_iter()
            .map(id_of)
            .try_for_each(&mut remove)
            .map_err(|_| mismatch())
    }
}

/// The slot is the low half on every processor.
fn id_number(id: RequestId) -> u64 {
    let [slot, generation]: [u32; 2] = bytemuck::cast(id);
    u64::from(generation) << 32 | u64::from(slot)
}

fn id_of(number: u64) -> RequestId {
    bytemuck::cast([number as u32, (number >> 32) as u32])
}

//! Requests by name, and the kernel's copy of each.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use pyo3::prelude::*;
use schedlet::{
    Align, Alternative, Ask, GANG_MAX, Gang, Member, Need, Request, RequestId, ResourceKind,
    Selector, WHOLE,
};

use super::NamedCluster;
use super::convert::exception;
use super::levels::TopologySpec;
use super::resources::{Resource, Resources};
use super::words::Hold;
use crate::errors::InputError;
use crate::memory::{self, Many, NAME_BYTES, RECORD_BYTES, reserved};

/// The fewest requests that are kept before those that Python has dropped are looked for.
const SWEEP_MIN: usize = 256;

#[derive(FromPyObject)]
pub(crate) struct AskSpec {
    resource: String,
    min: u64,
    preferred: u64,
    is_pool: bool,
}

#[derive(FromPyObject)]
pub(crate) struct NeedSpec {
    resource: String,
    min: u32,
    preferred: u32,
    share: u32,
    memory: u64,
    among: u64,
    floors: Vec<(String, u64)>,
}

/// The label has one of the values, or any value if none is listed; or else the opposite.
#[derive(FromPyObject)]
pub(crate) struct SelectorSpec {
    label: String,
    values: Many<String>,
    is_negated: bool,
    /// Whether it is an alternative to the one before.
    or_else: bool,
}

#[derive(FromPyObject)]
pub(crate) struct RequestSpec {
    asks: Vec<AskSpec>,
    needs: Vec<NeedSpec>,
    selectors: Vec<SelectorSpec>,
    groups: Many<String>,
    tolerations: Vec<(String, Option<String>)>,
    exclusive: bool,
    /// The number of an [`Align`].
    align: u32,
}

/// A request of any form, tied to no cluster.
pub(crate) enum Shape {
    Plain(RequestSpec),
    Alternatives(Vec<(Prepared, f64)>),
    Gang {
        members: Vec<(Prepared, u32)>,
        uniform_label: Option<String>,
        one_per_node: bool,
        once: Option<Prepared>,
        topology: TopologySpec,
    },
}

impl Shape {
    fn level_outside(&self, levels: &[String]) -> Option<&String> {
        let Self::Gang { topology, .. } = self else { return None };
        topology.level_outside(levels)
    }
}

/// A request as clusters read it.
#[pyclass(frozen, from_py_object, module = "schedlet._cluster")]
#[derive(Clone)]
pub(crate) struct Prepared(Arc<Shape>);

#[pymethods]
impl Prepared {
    #[staticmethod]
    fn plain(spec: RequestSpec) -> PyResult<Self> {
        memory::afford(1, RECORD_BYTES)?;
        Ok(Self(Shape::Plain(spec).into()))
    }

    #[staticmethod]
    fn alternatives(alternatives: Many<(Prepared, f64)>) -> Self {
        Self(Shape::Alternatives(alternatives.0).into())
    }

    #[staticmethod]
    fn gang(
        members: Many<(Prepared, u32)>,
        uniform_label: Option<String>,
        one_per_node: bool,
        once: Option<Prepared>,
        topology: TopologySpec,
    ) -> Self {
        Self(Shape::Gang { members: members.0, uniform_label, one_per_node, once, topology }.into())
    }
}

impl Prepared {
    /// The number of members of a job that has it.
    #[inline]
    pub fn members(&self) -> usize {
        match &*self.0 {
            Shape::Gang { members, .. } => {
                members.iter().map(|part| part.1 as usize).sum::<usize>().min(GANG_MAX)
            }
            _ => 1,
        }
    }

    /// A level that it names, and that a cluster with these would lack.
    pub(super) fn level_outside(&self, levels: &[String]) -> Option<&String> {
        self.0.level_outside(levels)
    }

    /// Whether a member is aligned when it runs as an alternative.
    pub(super) fn is_aligned(&self, member: u32, alternative: u32) -> bool {
        let part = match &*self.0 {
            Shape::Plain(spec) => return spec.align != Align::Float as u32,
            Shape::Alternatives(parts) => parts.get(alternative as usize).map(|part| &part.0),
            Shape::Gang { members, .. } => {
                let mut end = 0;
                let own = members.iter().find(|part| {
                    end += part.1;
                    member < end
                });
                // A gang of like members may have grown.
                own.or(members.last()).map(|part| &part.0)
            }
        };
        part.is_some_and(|part| part.is_aligned(member, alternative))
    }
}

#[derive(Clone)]
struct Interned {
    id: RequestId,
    /// Keeps the address from being used again, and says when no job or plan needs the request.
    shape: Weak<Shape>,
    _holds: Vec<Hold>,
}

/// The requests that the kernel holds for Python, by the address of their shapes.
#[derive(Clone, Default)]
pub(super) struct Requests {
    interned: HashMap<usize, Interned>,
    /// The words of the requests that the jobs of a snapshot came with.
    inherited: Vec<(Weak<Shape>, Vec<Hold>)>,
    sweep_at: usize,
}

impl Requests {
    pub fn len(&self) -> usize {
        self.interned.capacity() + self.inherited.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = RequestId> {
        self.interned.values().map(|request| request.id)
    }

    /// Keeps some words for as long as a job has this request.
    pub fn inherit(&mut self, request: &Prepared, holds: Vec<Hold>) {
        self.inherited.push((Arc::downgrade(&request.0), holds));
    }
}

impl NamedCluster {
    /// The kernel's id for a request. It lasts as long as a clone of `request` does.
    #[inline]
    pub fn intern(&mut self, request: &Prepared) -> PyResult<RequestId> {
        match self.requests.interned.get(&Arc::as_ptr(&request.0).addr()) {
            Some(interned) => Ok(interned.id),
            None => self.add_request(&request.0),
        }
    }

    fn add_request(&mut self, shape: &Arc<Shape>) -> PyResult<RequestId> {
        if self.requests.interned.len() >= self.requests.sweep_at {
            self.sweep_requests()?;
        }
        memory::afford(1, RECORD_BYTES)?;
        let mut holds = Vec::new();
        let added = match &**shape {
            Shape::Plain(spec) => {
                let values: usize = spec.selectors.iter().map(|it| 1 + it.values.len()).sum();
                self.vocabulary
                    .make_room(values + spec.groups.len() + 2 * spec.tolerations.len())?;
                reserved(self.requests.interned.try_reserve(1))?;
                let (amounts, needs) = amounts_and_needs(spec, &self.resources)?;
                let selectors = self.selectors(spec, &mut holds)?;
                let tolerations = self.vocabulary.taints(&spec.tolerations, &mut holds);
                let request = Request {
                    amounts: &amounts,
                    needs: &needs,
                    selectors: &selectors,
                    tolerations: &tolerations,
                    text: &[],
                    exclusive: spec.exclusive,
                    align: Align::from_repr(spec.align).unwrap_or_default(),
                };
                self.storage.call(|kernel, _| kernel.add_request(&request))
            }
            Shape::Alternatives(parts) => {
                let alternatives = parts.iter().map(|&(ref part, speed)| {
                    Ok(Alternative { request: self.intern(part)?, speed })
                });
                let alternatives = memory::collect(alternatives)?;
                reserved(self.requests.interned.try_reserve(1))?;
                self.storage.call(|kernel, _| kernel.add_alternatives(&alternatives))
            }
            Shape::Gang { members, uniform_label, one_per_node, once, topology } => {
                let topology = self.topology(topology)?;
                let members = members
                    .iter()
                    .map(|&(ref part, count)| Ok(Member { request: self.intern(part)?, count }));
                let members = &memory::collect(members)?;
                let once = once.as_ref().map(|once| self.intern(once)).transpose()?;
                self.vocabulary.make_room(1)?;
                reserved(self.requests.interned.try_reserve(1))?;
                let uniform_label =
                    uniform_label.as_ref().map(|label| self.vocabulary.label(label, &mut holds));
                let gang =
                    Gang { members, uniform_label, one_per_node: *one_per_node, once, topology };
                self.storage.call(|kernel, _| kernel.add_gang(&gang))
            }
        };
        let id = added.map_err(exception)?;
        let interned = Interned { id, shape: Arc::downgrade(shape), _holds: holds };
        self.requests.interned.insert(Arc::as_ptr(shape).addr(), interned);
        Ok(id)
    }

    fn sweep_requests(&mut self) -> PyResult<()> {
        if self.requests.sweep_at > 0 {
            self.vocabulary.inherited = Vec::new();
        }
        self.requests.inherited.retain(|(shape, _)| shape.strong_count() > 0);
        self.forget_requests(|shape| shape.strong_count() == 0)?;
        self.requests.sweep_at = (self.requests.interned.len() * 2).max(SWEEP_MIN);
        Ok(())
    }

    /// A request that is only remembered must not keep its levels. No job may have one of them.
    pub(super) fn forget_requests_outside(&mut self, levels: &[String]) -> PyResult<()> {
        self.forget_requests(|it| it.upgrade().is_none_or(|it| it.level_outside(levels).is_some()))
    }

    fn forget_requests(&mut self, is_unwanted: impl Fn(&Weak<Shape>) -> bool) -> PyResult<()> {
        let interned = &mut self.requests.interned;
        memory::afford(interned.len(), NAME_BYTES)?;
        let dropped = interned.extract_if(|_, request| is_unwanted(&request.shape));
        let mut dropped: Vec<_> = dropped.map(|(_, request)| request.id).collect();
        // Addresses differ from run to run, and the kernel's ids should not.
        dropped.sort_unstable();
        let mut remove = |id| self.storage.call(|kernel, _| kernel.remove_request(id));
        dropped.into_iter().try_for_each(&mut remove).map_err(exception)
    }

    fn selectors(&mut self, spec: &RequestSpec, holds: &mut Vec<Hold>) -> PyResult<Vec<Selector>> {
        let mut selectors = self.vocabulary.in_any(&spec.groups, holds)?;
        for SelectorSpec { label, values, is_negated, or_else } in &spec.selectors {
            let first = selectors.len();
            let label = self.vocabulary.label(label, holds);
            if values.is_empty() {
                let test = if *is_negated { Selector::absent } else { Selector::exists };
                selectors.push(test(label));
            }
            for (place, value) in values.iter().enumerate() {
                let value = self.vocabulary.value(value, holds);
                selectors.push(match (is_negated, place) {
                    (true, _) => Selector::is_not(label, value),
                    (false, 0) => Selector::is(label, value),
                    (false, _) => Selector::is(label, value).or_else(),
                });
            }
            selectors[first].or_else = *or_else;
        }
        Ok(selectors)
    }
}

fn amounts_and_needs(spec: &RequestSpec, resources: &Resources) -> PyResult<(Vec<Ask>, Vec<Need>)> {
    let needs = spec.needs.iter().map(|spec| need(spec, resources));
    let (mut amounts, mut needs) = (Vec::new(), needs.collect::<PyResult<Vec<_>>>()?);
    for ask in &spec.asks {
        let (number, resource) = resources.find(&ask.resource)?;
        if ask.is_pool && !resource.is_pool() {
            return Err(resource.wrong_kind(ResourceKind::POOL));
        } else if resource.kind == ResourceKind::DEVICE {
            needs.extend(counted_need(number, resource, ask)?);
        } else {
            amounts.push(Ask::range(
                number,
                resource.amount(ask.min)?,
                resource.amount(ask.preferred)?,
            ));
        }
    }
    Ok((amounts, needs))
}

fn need(spec: &NeedSpec, resources: &Resources) -> PyResult<Need> {
    let (number, resource) = resources.find(&spec.resource)?;
    if resource.kind != ResourceKind::DEVICE {
        return Err(resource.wrong_kind(ResourceKind::DEVICE));
    } else if spec.memory > 0 {
        resource.attribute("memory")?;
    }
    let NeedSpec { min, preferred, share, memory, among, .. } = *spec;
    let mut need = Need { preferred, share, memory, among, ..Need::new(number, min) };
    for (attribute, floor) in &spec.floors {
        need.floors[resource.attribute(attribute)?] = *floor;
    }
    Ok(need)
}

/// What an amount of a device type means: so many whole devices, or a share of one.
fn counted_need(number: u32, resource: &Resource, ask: &AskSpec) -> PyResult<Option<Need>> {
    let (min, whole) = (resource.amount(ask.min)?, u64::from(WHOLE));
    let preferred = resource.amount(ask.preferred)?.max(min);
    let count = |amount: u64| (amount / whole).min(u32::MAX.into()) as u32;
    if preferred == 0 {
        Ok(None)
    } else if min % whole == 0 && preferred % whole == 0 {
        Ok(Some(Need { preferred: count(preferred), ..Need::new(number, count(min)) }))
    } else if preferred == min && min < whole {
        Ok(Some(Need::fraction(number, min as u32)))
    } else {
        let name = &resource.name;
        Err(InputError::new_err(format!(
            "ask for whole devices of '{name}' or a share of one; for shares of several, use Need"
        )))
    }
}

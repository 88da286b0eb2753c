//! The names and units of amounts, device types and pools.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use schedlet::{ATTRIBUTES_MAX, MEMORY_ATTRIBUTE, RESOURCES_MAX, ResourceKind, WHOLE};

use super::NamedCluster;
use super::convert::{call, exception, number, unknown};
use crate::errors::InputError;

#[derive(Clone)]
pub(crate) struct Resource {
    pub name: String,
    pub kind: ResourceKind,
    /// The amount that a 1 is parsed as, which depends on the name alone.
    parsed_unit: u64,
    /// A device type's attributes, by number. Memory's place is empty until one has it.
    pub attributes: Vec<String>,
    /// Whether the attributes were declared, so that a device cannot add one.
    pub(super) is_closed: bool,
}

impl Resource {
    /// The kernel's amount for a 1.
    pub fn unit(&self) -> u64 {
        match self.kind {
            ResourceKind::DEVICE => WHOLE.into(),
            ResourceKind::MACHINE_POOL => 1,
            _ => self.parsed_unit,
        }
    }

    /// The kernel's amount for a quantity that was parsed before the kind was known.
    pub fn amount(&self, parsed: u64) -> PyResult<u64> {
        let scaled = parsed * self.unit();
        match scaled % self.parsed_unit {
            0 => Ok(scaled / self.parsed_unit),
            _ => Err(InputError::new_err(format!("'{}' is counted in whole machines", self.name))),
        }
    }

    /// The reverse of [`Self::amount`].
    pub fn parsed(&self, amount: u64) -> u64 {
        (u128::from(amount) * u128::from(self.parsed_unit) / u128::from(self.unit())) as u64
    }

    pub fn number<'py>(&self, py: Python<'py>, amount: i64) -> Bound<'py, PyAny> {
        number(py, amount, self.unit() as i64)
    }

    pub fn is_pool(&self) -> bool {
        matches!(self.kind, ResourceKind::POOL | ResourceKind::MACHINE_POOL)
    }

    pub fn attribute(&self, name: &str) -> PyResult<usize> {
        self.attributes.iter().position(|known| known == name).ok_or_else(|| {
            let message = format!("the device type '{}' has no attribute '{name}'", self.name);
            unknown(message, name, self.attributes.iter())
        })
    }

    pub(super) fn wrong_kind(&self, used_as: ResourceKind) -> PyErr {
        let (name, is, used_as) = (&self.name, noun(self.kind), noun(used_as));
        InputError::new_err(format!("'{name}' is {is} in this cluster, not {used_as}"))
    }
}

fn noun(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::DEVICE => "a device type",
        ResourceKind::POOL => "a pool counted per job",
        ResourceKind::MACHINE_POOL => "a pool counted per machine",
        _ => "an amount on nodes",
    }
}

/// Copied on write, so that a failed call can put the old ones back and a plan can keep its own.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    /// By the kernel's number.
    pub list: Vec<Resource>,
    numbers: HashMap<String, u32>,
    /// Whether the amounts were declared, so that a node cannot add one.
    pub(super) is_closed: bool,
}

impl Resources {
    pub fn find(&self, name: &str) -> PyResult<(u32, &Resource)> {
        match self.numbers.get(name) {
            Some(&number) => Ok((number, self.get(number))),
            None => {
                let message = format!("the cluster has no resource, device type or pool '{name}'");
                Err(unknown(message, name, self.list.iter().map(|resource| &resource.name)))
            }
        }
    }

    pub fn get(&self, number: u32) -> &Resource {
        &self.list[number as usize]
    }

    fn push(&mut self, py: Python<'_>, name: &str, kind: ResourceKind) -> PyResult<&mut Resource> {
        let parsed_unit = call(py, "schedlet.quantities", "unit_amount", (name,))?.extract()?;
        let (number, attributes) = (self.list.len(), vec![String::new()]);
        self.numbers.insert(name.into(), number as u32);
        self.list.push(Resource {
            name: name.into(),
            kind,
            parsed_unit,
            attributes,
            is_closed: false,
        });
        Ok(&mut self.list[number])
    }

    /// An amount for each resource in turn.
    pub fn vector(&self, amounts: &[(String, u64)]) -> PyResult<Vec<u64>> {
        let mut vector = vec![0; self.list.len()];
        for (name, parsed) in amounts {
            let (number, resource) = self.find(name)?;
            vector[number as usize] = resource.amount(*parsed)?;
        }
        Ok(vector)
    }

    /// The reverse of [`Self::vector`], without the zeros.
    pub fn parsed(&self, vector: &[u64]) -> Vec<(String, u64)> {
        let given = self.list.iter().zip(vector).filter(|&(_, &amount)| amount > 0);
        given.map(|(resource, &amount)| (resource.name.clone(), resource.parsed(amount))).collect()
    }

    /// An amount for each resource in turn as a [`Self::dict`], without the zeros.
    pub fn positive<'py>(&self, py: Python<'py>, vector: &[u64]) -> PyResult<Bound<'py, PyDict>> {
        let given = (0..).zip(vector).filter(|&(_, &amount)| amount > 0);
        self.dict(py, given.map(|(number, &amount)| (number, amount as i64)))
    }

    /// Amounts by name, in Python's units.
    pub fn dict<'py>(
        &self,
        py: Python<'py>,
        amounts: impl IntoIterator<Item = (u32, i64)>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        for (number, amount) in amounts {
            let resource = self.get(number);
            dict.set_item(&resource.name, resource.number(py, amount))?;
        }
        Ok(dict)
    }
}

impl NamedCluster {
    /// Forgets the names that a call added, if it fails.
    pub fn or_forget_names<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<T> {
        let before = self.resources.clone();
        change(self).inspect_err(|_| self.resources = before)
    }

    /// The number of a resource, which is added if it is new.
    pub fn resource(&mut self, py: Python<'_>, name: &str, kind: ResourceKind) -> PyResult<u32> {
        let is_closed = self.resources.is_closed && kind == ResourceKind::AMOUNT;
        if is_closed || self.resources.numbers.contains_key(name) {
            let (number, known) = self.resources.find(name)?;
            return if known.kind == kind { Ok(number) } else { Err(known.wrong_kind(kind)) };
        } else if self.resources.list.len() == RESOURCES_MAX {
            let message =
                format!("'{name}' is one more than a cluster's {RESOURCES_MAX} resources");
            return Err(InputError::new_err(message));
        }
        let number = self.resources.list.len() as u32;
        let spec = schedlet::Resource { kind, ..Default::default() };
        self.storage.call(|kernel, _| kernel.set_resource(number, &spec)).map_err(exception)?;
        Arc::make_mut(&mut self.resources).push(py, name, kind).map(|_| number)
    }

    /// Names the resources of a cluster that was loaded. Each has its attributes, and whether those
    /// were declared.
    pub(super) fn name_resources(
        &mut self,
        py: Python<'_>,
        rows: Vec<(String, Vec<String>, bool)>,
        is_closed: bool,
    ) -> PyResult<()> {
        let mut resources = Resources { is_closed, ..Resources::default() };
        for (number, (name, attributes, is_closed)) in (0..).zip(rows) {
            if resources.numbers.contains_key(&name) {
                return Err(InputError::new_err(format!("two resources are called '{name}'")));
            }
            let spec = self.storage.kernel().resource(number).map(|it| it.spec).unwrap_or_default();
            if number as usize >= self.storage.kernel().capacity().resources {
                self.storage
                    .call(|kernel, _| kernel.set_resource(number, &spec))
                    .map_err(exception)?;
            }
            let resource = resources.push(py, &name, spec.kind)?;
            (resource.attributes, resource.is_closed) = (attributes, is_closed);
        }
        self.resources = resources.into();
        Ok(())
    }

    /// The number of a device type's attribute, which is added if it is new and may be.
    pub(super) fn attribute(&mut self, number: u32, name: &str) -> PyResult<usize> {
        let resource = self.resources.get(number);
        if resource.is_closed || resource.attributes.iter().any(|known| known == name) {
            return resource.attribute(name);
        }
        let Resource { attributes, name: device, .. } =
            &mut Arc::make_mut(&mut self.resources).list[number as usize];
        if name == "memory" {
            attributes[MEMORY_ATTRIBUTE] = name.into();
            Ok(MEMORY_ATTRIBUTE)
        } else if attributes.len() < ATTRIBUTES_MAX {
            attributes.push(name.into());
            Ok(attributes.len() - 1)
        } else {
            let most = ATTRIBUTES_MAX - 1;
            Err(InputError::new_err(format!(
                "'{name}' is one too many: a {device} can have memory and {most} other attributes"
            )))
        }
    }

    /// Says which amounts there are, so that any other is an error on a node too.
    pub(super) fn declare_amounts(&mut self, py: Python<'_>, names: &[String]) -> PyResult<()> {
        for name in names {
            self.resource(py, name, ResourceKind::AMOUNT)?;
        }
        Arc::make_mut(&mut self.resources).is_closed = true;
        Ok(())
    }

    /// Adds a device type, or more attributes to one. Any other is then an error on a device too.
    pub(super) fn declare_device_type(
        &mut self,
        py: Python<'_>,
        name: &str,
        attributes: &[String],
    ) -> PyResult<()> {
        let number = self.resource(py, name, ResourceKind::DEVICE)?;
        Arc::make_mut(&mut self.resources).list[number as usize].is_closed = false;
        for attribute in attributes {
            self.attribute(number, attribute)?;
        }
        Arc::make_mut(&mut self.resources).list[number as usize].is_closed = true;
        Ok(())
    }

    /// Changes each part that is given. A limit of `Some(None)` is taken away.
    pub(super) fn set_costs(
        &mut self,
        name: &str,
        multiplier: Option<u32>,
        total: Option<Option<u64>>,
        victim_max: Option<Option<u64>>,
    ) -> PyResult<()> {
        let (number, resource) = self.resources.find(name)?;
        if resource.is_pool() && total.is_some() {
            return Err(InputError::new_err(format!("the total of the pool '{name}' is its size")));
        }
        let total = total.map(|total| resource.amount(total.unwrap_or(0))).transpose()?;
        // To the kernel 0 is no limit. Its least amount is below that of every real job.
        let limit =
            |most: Option<u64>| most.map_or(Ok(0), |it| PyResult::Ok(resource.amount(it)?.max(1)));
        let victim_max = victim_max.map(limit).transpose()?;
        self.edit_resource(number, |spec| {
            spec.multiplier = multiplier.unwrap_or(spec.multiplier);
            spec.total = total.unwrap_or(spec.total);
            spec.victim_max = victim_max.unwrap_or(spec.victim_max);
        })
    }

    pub(super) fn edit_resource(
        &mut self,
        number: u32,
        edit: impl FnOnce(&mut schedlet::Resource),
    ) -> PyResult<()> {
        let mut spec = self.storage.kernel().resource(number).map_err(exception)?.spec;
        edit(&mut spec);
        self.storage.call(|kernel, _| kernel.set_resource(number, &spec)).map_err(exception)
    }
}

//! A set of plan classes, with its regular expressions compiled.

use pyo3::prelude::*;
use regex::bytes::Regex;
use schedlet::versions::boinc::{BoincClasses, BoincHost, BoincTag};
use schedlet::versions::{
    ClassCapacity, DeviceRecipe, FactRelation, PlanClass, PreparedHost, Recipe, Requirement,
    VersionsError, name_key,
};
use self_cell::{MutBorrow, self_cell};

use super::fields::{Fields, whole};
use super::{input_error, patterns};
use crate::errors::InputError;
use crate::memory;

self_cell!(
    struct ClassesCell {
        owner: MutBorrow<Vec<u8>>,
        #[covariant]
        dependent: BoincClasses,
    }
);

/// A tag's name, its value, and where it stands, for errors.
type TagAt = (String, String, String);

/// A fact's name, a `FactRelation`, and a value.
type Condition = (String, FactRelation, u64);

/// A `PlanClass`, whose names are not yet numbers.
struct General {
    name: String,
    features: Vec<String>,
    /// The host's, then those of each device.
    conditions: Vec<Vec<Condition>>,
    recipe: Recipe,
    devices: Vec<(String, DeviceRecipe)>,
    text: String,
}

/// Plan classes in the kernel's form.
#[pyclass(frozen, module = "schedlet._versions")]
pub(crate) struct NativeClasses {
    cell: ClassesCell,
    patterns: Vec<Regex>,
}

#[pymethods]
impl NativeClasses {
    #[new]
    fn new(
        tagged: Vec<(String, Vec<TagAt>)>,
        general: Vec<Bound<'_, PyAny>>,
        unknown_versions_pass: bool,
    ) -> PyResult<Self> {
        let general: Vec<_> = general.iter().map(General::read).collect::<PyResult<_>>()?;
        let (capacity, mut patterns) = (capacity(&tagged, &general), Vec::new());
        let buffer = MutBorrow::new(memory::filled(0, BoincClasses::bytes(capacity))?);
        let cell = ClassesCell::try_new(buffer, |buffer| {
            let mut classes =
                BoincClasses::new(buffer.borrow_mut(), capacity).map_err(input_error)?;
            classes.unknown_versions_pass = unknown_versions_pass;
            for (place, tags) in &tagged {
                add_tagged(&mut classes, place, tags, &mut patterns)?;
            }
            for class in &general {
                class.add_to(&mut classes).map_err(|error| {
                    InputError::new_err(format!("plan class '{}': {error}", class.name))
                })?;
            }
            PyResult::Ok(classes)
        })?;
        Ok(Self { cell, patterns })
    }
}

impl NativeClasses {
    pub(super) fn get(&self) -> &BoincClasses<'_> {
        self.cell.borrow_dependent()
    }

    pub(super) fn prepare<'b>(
        &self,
        host: &BoincHost,
        buffer: &'b mut Vec<u8>,
    ) -> PyResult<PreparedHost<'b>> {
        memory::resize(buffer, self.get().host_bytes(host), 0)?;
        let mut matches = |pattern: u32, text: &str| {
            let pattern = self.patterns.get(pattern as usize).ok_or(VersionsError::Internal)?;
            Ok(pattern.is_match(text.as_bytes()))
        };
        self.get().prepare(host, &mut matches, buffer).map_err(input_error)
    }
}

fn capacity(tagged: &[(String, Vec<TagAt>)], general: &[General]) -> ClassCapacity {
    let (mut requirements, mut device_recipes, mut text_bytes) = (0, tagged.len(), 0);
    for (_, tags) in tagged {
        requirements += tags.len() + 2;
        text_bytes += tags.iter().map(|tag| tag.1.len()).sum::<usize>();
    }
    // A kind's own spelling may be shorter than BOINC's.
    text_bytes += "NVIDIA ATI intel_gpu apple_gpu".len();
    for class in general {
        let facts = class.conditions.iter().flatten().map(|it| &it.0).chain(&class.features);
        requirements += facts.clone().count();
        device_recipes += class.devices.len();
        let names = facts.chain(class.devices.iter().map(|it| &it.0));
        text_bytes += names.chain([&class.text]).map(String::len).sum::<usize>();
    }
    let [classes, requirements, device_recipes, text_bytes] =
        [tagged.len() + general.len(), requirements, device_recipes, text_bytes]
            .map(|len| u32::try_from(len).unwrap_or(u32::MAX));
    ClassCapacity { classes, requirements, device_recipes, text_bytes }
}

fn add_tagged(
    classes: &mut BoincClasses,
    place: &str,
    tags: &[TagAt],
    patterns: &mut Vec<Regex>,
) -> PyResult<()> {
    let fault = |tag: Option<&TagAt>, cause: &dyn std::fmt::Display| {
        InputError::new_err(match tag {
            Some((name, value, place)) => {
                format!("{place}: <{name}>{}</{name}>: {cause}", value.trim())
            }
            None => format!("{place}: {cause}"),
        })
    };
    (classes.add_class(tags.iter().map(|(name, value, _)| BoincTag { name, value })))
        .map_err(|it| fault(it.tag.and_then(|index| tags.get(index)), &it.error))?;
    while let Ok(pattern) = classes.pattern(patterns.len() as u32) {
        let is_source = |tag: &&TagAt| tag.0.ends_with("_regex") && tag.1.trim_ascii() == pattern;
        let compiled = patterns::compile(pattern);
        patterns.push(compiled.map_err(|cause| fault(tags.iter().find(is_source), &cause))?);
    }
    Ok(())
}

impl General {
    fn read(class: &Bound<'_, PyAny>) -> PyResult<Self> {
        let it = Fields(class);
        let mut conditions = vec![read_conditions(it)?];
        let devices = it.each("devices", |device| {
            let it = Fields(device);
            conditions.push(read_conditions(it)?);
            let recipe = DeviceRecipe {
                share: positive(it, "share")?,
                efficiency: positive(it, "efficiency")?,
                memory: it.whole("memory")?,
                ..DeviceRecipe::default()
            };
            Ok((it.get("kind")?, recipe))
        })?;
        let recipe = Recipe {
            cpus: it.optional("cpus", |_| positive(it, "cpus"))?.unwrap_or(0.0),
            cpus_min: it.get("cpus_min")?,
            cpu_fraction: it.get("cpu_fraction")?,
            flops_scale: positive(it, "flops_scale")?,
            memory: it.whole("memory")?,
            memory_per_thread: it.whole("memory_per_thread")?,
            threads_max: it.optional("threads_max", whole)?.unwrap_or(0),
            tell_threads: it.get("tell_threads")?,
            tell_memory: it.get("tell_memory")?,
            ..Recipe::default()
        };
        let features = it.each("features", |word| word.extract())?;
        Ok(Self {
            name: it.get("name")?,
            features,
            conditions,
            recipe,
            devices,
            text: it.get("text")?,
        })
    }

    fn add_to(&self, classes: &mut BoincClasses) -> Result<(), VersionsError> {
        let (mut requirements, mut devices) = (Vec::new(), Vec::new());
        for word in &self.features {
            requirements.push(Requirement::new(
                classes.feature_fact(word)?,
                FactRelation::Equal,
                1,
            ));
        }
        for (subject, conditions) in (0..=u16::MAX).zip(&self.conditions) {
            for &(ref name, relation, value) in conditions {
                let fact =
                    if subject == 0 { classes.host_fact(name) } else { classes.gpu_fact(name) }?;
                requirements
                    .push(Requirement { subject, ..Requirement::new(fact, relation, value) });
            }
        }
        for (kind, recipe) in &self.devices {
            devices.push(DeviceRecipe { kind: classes.kind(kind)?, ..*recipe });
        }
        classes.classes_mut().add(&PlanClass {
            key: name_key(&self.name),
            requirements: &requirements,
            recipe: self.recipe,
            devices: &devices,
            text: self.text.as_bytes(),
        })
    }
}

/// The kernel reads 0 as the default, which is not what a 0 in Python says.
fn positive(it: Fields, name: &str) -> PyResult<f64> {
    let number = it.get(name)?;
    if number > 0.0 {
        Ok(number)
    } else {
        Err(InputError::new_err(format!("{name} must be above 0")))
    }
}

fn read_conditions(it: Fields) -> PyResult<Vec<Condition>> {
    use FactRelation::{AtLeast, AtMost, Equal, NotEqual};
    let mut conditions = Vec::new();
    for (field, relation) in
        [("equal", Equal), ("at_least", AtLeast), ("at_most", AtMost), ("other_than", NotEqual)]
    {
        let named = it.named(field, whole)?.into_iter();
        conditions.extend(named.map(|(name, value)| (name, relation, value)));
    }
    Ok(conditions)
}

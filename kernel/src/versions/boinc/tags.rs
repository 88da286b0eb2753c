//! What each tag of a `<plan_class>` means.

use super::facts::{AMD, INTEL, MATCHING, NVIDIA, OPENCL_CPU, Probing, gpu_type_name};
use super::numbers::decimal;
use super::{BoincClasses, BoincFact as Fact, BoincGpuFact as GpuFact};
use crate::versions::FactRelation::{self, AtLeast, AtMost, Equal, NotEqual};
use crate::versions::host::CPUS_MAX;
use crate::versions::usage::is_share;
use crate::versions::{
    DeviceRecipe, PlanClass, Recipe, Requirement, Result, VersionsError, name_key,
};

const REQUIREMENTS_MAX: usize = 128;
const MEGABYTE: f64 = 1_048_576.0;

/// A child element of a `<plan_class>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoincTag<'a> {
    /// The element's name.
    pub name: &'a str,
    /// Its text, with entities decoded. White space around it is ignored.
    pub value: &'a str,
}

/// What is wrong with a class, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TagError {
    /// The index of the tag at fault, or none if it is the class as a whole.
    pub tag: Option<usize>,
    /// The fault.
    pub error: VersionsError,
}

impl core::fmt::Display for TagError {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.tag.map_or(Ok(()), |tag| write!(f, "tag {tag}: "))?;
        self.error.fmt(f)
    }
}

impl core::error::Error for TagError {}

/// What the tags of one class mean.
#[derive(Clone, Debug)]
pub struct BoincClass {
    key: u64,
    requirements: heapless::Vec<Requirement, REQUIREMENTS_MAX>,
    recipe: Recipe,
    device: Option<DeviceRecipe>,
}

impl BoincClass {
    /// The same class in general terms.
    pub fn general(&self) -> PlanClass<'_> {
        let Self { key, ref requirements, recipe, ref device } = *self;
        PlanClass { key, requirements, recipe, devices: device.as_slice(), text: &[] }
    }
}

impl BoincClasses<'_> {
    /// Adds the class that these tags describe, in any order, and returns what they mean. The
    /// work is linear in the tags times the classes so far.
    ///
    /// # Errors
    /// A tag that is unknown, repeated, wrong or without effect; then the errors of
    /// [`PlanClasses::add`](crate::versions::PlanClasses::add).
    pub fn add_class<'t>(
        &mut self,
        tags: impl Iterator<Item = BoincTag<'t>> + Clone,
    ) -> Result<BoincClass, TagError> {
        let mark = self.mark();
        ClassReader::new(self, tags).read().inspect_err(|_| self.rewind(mark))
    }
}

/// A class in the making. Each tag is read on its own, and looks up those that it depends on.
struct ClassReader<'r, 'a, Tags> {
    classes: &'r mut BoincClasses<'a>,
    tags: Tags,
    requirements: heapless::Vec<Requirement, REQUIREMENTS_MAX>,
    recipe: Recipe,
    device: DeviceRecipe,
    has_gpu: bool,
}

impl<'r, 'a, 't, Tags: Iterator<Item = BoincTag<'t>> + Clone> ClassReader<'r, 'a, Tags> {
    fn new(classes: &'r mut BoincClasses<'a>, tags: Tags) -> Self {
        let has_gpu = tags.clone().any(|tag| matches!(tag.name, "gpu_type" | "gpu_type_regex"));
        let recipe = Recipe { cpu_fraction: 0.1, ..Recipe::default() };
        let kind = name_key(if has_gpu { MATCHING } else { OPENCL_CPU });
        let device = DeviceRecipe { kind, presence_only: !has_gpu, ..DeviceRecipe::default() };
        Self { classes, tags, requirements: heapless::Vec::new(), recipe, device, has_gpu }
    }

    fn read(mut self) -> Result<BoincClass, TagError> {
        // What a host lacks altogether is a better reason than a bound on it, so it goes first.
        let is_switch = |name| matches!(name, "opencl" | "virtualbox" | "wsl" | "gpu_type_regex");
        for switches in [true, false] {
            let tags = self.tags.clone().enumerate();
            for (index, tag) in tags.filter(|(_, tag)| is_switch(tag.name) == switches) {
                self.read_once(index, tag).map_err(|error| TagError { tag: Some(index), error })?;
            }
        }
        if self.has_gpu || self.recipe.cpus > 0.0 || self.recipe.memory_per_thread == 0 {
            (self.recipe.memory, self.recipe.memory_per_thread) = (0, 0);
        }
        self.recipe.tell_memory = true;
        self.recipe.tell_threads &= !self.has_gpu;
        let wants_device = self.has_gpu || self.requirements.iter().any(|it| it.subject != 0);
        let class = BoincClass {
            key: name_key(self.value("name").unwrap_or_default()),
            requirements: self.requirements,
            recipe: self.recipe,
            device: wants_device.then_some(self.device),
        };
        self.classes.classes_mut().add(&class.general()).map_err(|error| {
            let at_fault = match error {
                VersionsError::RepeatedClass => "name",
                VersionsError::NoDeviceMemory => "ngpus",
                _ => "",
            };
            TagError { tag: self.tags.clone().position(|tag| tag.name == at_fault), error }
        })?;
        Ok(class)
    }

    fn read_once(&mut self, index: usize, BoincTag { name, value }: BoincTag) -> Result<()> {
        let repeatable = matches!(name, "cpu_feature" | "exclude_vbox_version");
        if !repeatable && self.tags.clone().take(index).any(|earlier| earlier.name == name) {
            return Err(VersionsError::RepeatedTag);
        }
        let value = TagValue(value.trim_ascii());
        if self.host_tag(name, value)?
            || self.container_tag(name, value)?
            || self.recipe_tag(name, value)?
            || self.opencl_tag(name, value)?
        {
            Ok(())
        } else if !self.gpu_tag(name, value)? {
            Err(VersionsError::UnknownTag)
        } else if self.has_gpu || value.real() == Ok(0.0) {
            Ok(())
        } else {
            Err(VersionsError::NoGpu)
        }
    }

    fn host_tag(&mut self, name: &str, value: TagValue) -> Result<bool> {
        let bound = relation(name);
        match name {
            "name" => value.text().map(drop),
            "min_core_client_version" | "max_core_client_version" => {
                self.host(Fact::ClientVersion, bound, value.whole()?)
            }
            "min_os_version" | "max_os_version" => {
                self.host(Fact::OsVersion, bound, value.whole()?)
            }
            "min_android_version" | "max_android_version" => {
                self.host(Fact::AndroidVersion, bound, value.whole()?)
            }
            "min_libc_version" => {
                let fact = if self.is_on("wsl") { Fact::WslLibcVersion } else { Fact::LibcVersion };
                self.host(fact, bound, value.whole()?)
            }
            "cpu_feature" => {
                let fact = self.classes.feature_fact(value.text()?)?;
                self.require(Requirement::new(fact, Equal, 1))
            }
            "os_regex" => self.pattern(Probing::OsVersion, "", value),
            "cpu_vendor_regex" => self.pattern(Probing::CpuVendor, "", value),
            "cpu_model_regex" => self.pattern(Probing::CpuModel, "", value),
            "user_id" => self.host(Fact::UserId, Equal, value.whole()?),
            "min_wu_id" | "max_wu_id" => self.host(Fact::JobId, bound, value.whole()?),
            "min_batch" | "max_batch" => self.host(Fact::Batch, bound, value.whole()?),
            "infeasible_random" => {
                let millionths = (value.within(0.0, 1.0)? * 1e6 + 0.5) as u64;
                self.host(Fact::Chance, AtLeast, millionths)
            }
            "project_prefs_tag" => value.text().and(self.partner("project_prefs_regex")).map(drop),
            "project_prefs_default_true" if !value.flag()? => Ok(()),
            "project_prefs_default_true" => self.partner("project_prefs_tag").map(drop),
            "project_prefs_regex" => {
                let or_true = self.is_on("project_prefs_default_true");
                let how = if or_true { Probing::PreferenceOrTrue } else { Probing::Preference };
                self.pattern(how, self.partner("project_prefs_tag")?, value)
            }
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn container_tag(&mut self, name: &str, value: TagValue) -> Result<bool> {
        match name {
            "virtualbox" if value.flag()? => {
                self.recipe.threads_fact = Fact::VmAcceleration as u32;
                self.recipe.serial_without_fact = self.threads_max() > 1.0;
                self.host(Fact::Virtualbox, Equal, 1)?;
                self.host(Fact::ClientVersion, AtLeast, 70_000)?;
                let is64bit = self.is_on("is64bit").into();
                self.require(Requirement::new(Fact::Is64bit as u32, Equal, is64bit))
            }
            "is64bit" if value.flag()? && !self.is_on("virtualbox") => {
                self.host(Fact::Is64bit, Equal, 1)
            }
            "min_vbox_version" | "max_vbox_version" => {
                self.host(Fact::VboxVersion, relation(name), value.whole()?)
            }
            "exclude_vbox_version" => self.unless_unknown(Fact::VboxVersion, NotEqual, value),
            "vm_accel_required" => self.host(Fact::VmAcceleration, Equal, value.flag()?.into()),
            "wsl" => self.host(Fact::Wsl, Equal, value.flag()?.into()),
            "docker" if value.flag()? => {
                let by_distro = self.number("min_boinc_wsl_distro_version") > 0.0;
                self.host(if by_distro { Fact::DockerAllowed } else { Fact::Docker }, Equal, 1)?;
                self.gpu(GpuFact::InDocker, Equal, self.has_gpu.into())
            }
            "min_boinc_wsl_distro_version" => {
                self.unless_unknown(Fact::BoincWslDistroVersion, AtLeast, value)
            }
            "virtualbox" | "is64bit" | "docker" => Ok(()),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn recipe_tag(&mut self, name: &str, value: TagValue) -> Result<bool> {
        let recipe = &mut self.recipe;
        match name {
            "projected_flops_scale" => recipe.flops_scale = value.scale()?,
            "avg_ncpus" => recipe.cpus = value.within(0.0, CPUS_MAX.into())?,
            "min_ncpus" => recipe.cpus_min = value.within(0.0, CPUS_MAX.into())?,
            "max_threads" => recipe.threads_max = value.whole()?.min(u32::MAX.into()) as u32,
            "mem_usage_base_mb" => recipe.memory = value.megabytes()?,
            "mem_usage_per_cpu_mb" => recipe.memory_per_thread = value.megabytes()?,
            "nthreads_cmdline" => recipe.tell_threads = value.flag()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// These are about the GPU, or in a class without one about a CPU's OpenCL runtime.
    fn opencl_tag(&mut self, name: &str, value: TagValue) -> Result<bool> {
        match name {
            "opencl" => self.gpu(GpuFact::Opencl, Equal, value.flag()?.into()),
            "min_opencl_version" | "max_opencl_version" => {
                self.gpu(GpuFact::OpenclVersion, relation(name), value.whole()?)
            }
            "min_opencl_driver_revision" | "max_opencl_driver_revision" => {
                self.gpu(GpuFact::OpenclDriverRevision, relation(name), value.whole()?)
            }
            "double_precision_fp" => {
                self.gpu(GpuFact::DoublePrecision, Equal, value.flag()?.into())
            }
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn gpu_tag(&mut self, name: &str, value: TagValue) -> Result<bool> {
        let bound = relation(name);
        match name {
            "gpu_type" => self.device.kind = self.classes.kind(value.text()?)?,
            "gpu_type_regex" => {
                let named = self.value("gpu_type").unwrap_or_default();
                if named == "apple" || matches!(gpu_type_name(named), NVIDIA | AMD | INTEL) {
                    return Err(VersionsError::IdleRegex);
                }
                let fact = self.classes.probe(Probing::GpuType, "", Some(value.text()?))?;
                self.device.any_kind = true;
                self.require(Requirement::new(fact, Equal, 1).on_device(0))?;
            }
            "ngpus" => match value.real()? {
                ..0.0 => self.device.share_by_memory = true,
                share if share == 0.0 || is_share(share) => self.device.share = share,
                _ => return Err(VersionsError::BadShare),
            },
            "gpu_utilization_tag" => {
                let fact = self.classes.probe(Probing::Utilization, value.text()?, None)?;
                (self.device.share_fact, self.device.share_by_fact) = (fact, true);
            }
            "cpu_frac" => self.recipe.cpu_fraction = value.within(0.0, 1.0)?,
            "gpu_peak_flops_scale" => self.device.efficiency = value.scale()?,
            "gpu_ram_used_mb" if value.megabytes()? == 0 => {}
            "gpu_ram_used_mb" => self.device.memory = value.megabytes()?,
            "min_gpu_ram_mb" => {
                if self.number("gpu_ram_used_mb") == 0.0 {
                    self.device.memory = value.megabytes()?;
                }
                let fact = if self.is_on("opencl") { GpuFact::OpenclRam } else { GpuFact::Ram };
                self.gpu(fact, AtLeast, value.megabytes()?)?;
            }
            "min_gpu_peak_flops" | "max_gpu_peak_flops" => {
                self.gpu(GpuFact::PeakFlops, bound, value.within(0.0, f64::MAX)? as u64)?;
            }
            "min_driver_version" | "max_driver_version" => {
                self.gpu(GpuFact::DriverVersion, bound, value.whole()?)?;
            }
            "min_nvidia_compcap" | "max_nvidia_compcap" => {
                self.gpu(GpuFact::Compcap, bound, value.whole()?)?;
            }
            "min_cuda_version" | "max_cuda_version" => {
                self.gpu(GpuFact::CudaVersion, bound, value.whole()?)?;
            }
            "min_cal_target" | "max_cal_target" => {
                self.gpu(GpuFact::CalTarget, bound, value.whole()?)?;
            }
            "min_metal_support" => self.gpu(GpuFact::Metal, bound, value.whole()?)?,
            "need_ati_libs" => self.gpu(GpuFact::AtiLibs, Equal, value.flag()?.into())?,
            "need_amd_libs" => self.gpu(GpuFact::AmdLibs, Equal, value.flag()?.into())?,
            "without_opencl" => self.gpu(GpuFact::Opencl, NotEqual, value.flag()?.into())?,
            "cuda" | "cal" => drop(value.flag()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A bound on the host. As everywhere in the file, 0 is the same as no bound.
    fn host(&mut self, fact: Fact, relation: FactRelation, value: u64) -> Result<()> {
        if value == 0 {
            Ok(())
        } else {
            self.require(Requirement::new(fact as u32, relation, value))
        }
    }

    fn unless_unknown(
        &mut self,
        fact: Fact,
        relation: FactRelation,
        value: TagValue,
    ) -> Result<()> {
        let bound = Requirement::new(fact as u32, relation, value.whole()?);
        if bound.value == 0 {
            Ok(())
        } else {
            self.require(Requirement { unknown_passes: true, ..bound })
        }
    }

    fn gpu(&mut self, fact: GpuFact, relation: FactRelation, value: u64) -> Result<()> {
        use GpuFact::{DriverVersion, OpenclDriverRevision, OpenclVersion};
        // Only `opencl` tells a record without a version from no record at all.
        let unknown_passes = self.classes.unknown_versions_pass
            && (fact == DriverVersion
                || matches!(fact, OpenclVersion | OpenclDriverRevision) && self.is_on("opencl"));
        let bound = Requirement::new(fact as u32, relation, value).on_device(0);
        if value == 0 { Ok(()) } else { self.require(Requirement { unknown_passes, ..bound }) }
    }

    fn pattern(&mut self, how: Probing, name: &str, value: TagValue) -> Result<()> {
        let fact = self.classes.probe(how, name, Some(value.text()?))?;
        self.require(Requirement::new(fact, Equal, 1))
    }

    fn require(&mut self, requirement: Requirement) -> Result<()> {
        self.requirements.push(requirement).map_err(|_| VersionsError::TooManyTags)
    }

    /// Another tag's value. If that is wrong, its own turn reports it.
    fn value(&self, name: &str) -> Option<&'t str> {
        self.tags.clone().find(|tag| tag.name == name).map(|tag| tag.value.trim_ascii())
    }

    fn partner(&self, name: &str) -> Result<&'t str> {
        self.value(name).ok_or(VersionsError::LonePreference)
    }

    fn is_on(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| TagValue(value).flag() == Ok(true))
    }

    fn number(&self, name: &str) -> f64 {
        self.value(name).and_then(|value| TagValue(value).real().ok()).unwrap_or(0.0)
    }

    fn threads_max(&self) -> f64 {
        let given = self.number("max_threads");
        if given > 0.0 { given } else { self.number("min_ncpus") }
    }
}

fn relation(tag: &str) -> FactRelation {
    if tag.starts_with("max_") { AtMost } else { AtLeast }
}

#[derive(Clone, Copy)]
struct TagValue<'a>(&'a str);

impl<'a> TagValue<'a> {
    fn text(self) -> Result<&'a str> {
        if self.0.is_empty() { Err(VersionsError::EmptyValue) } else { Ok(self.0) }
    }

    fn flag(self) -> Result<bool> {
        let is = |word| self.0.eq_ignore_ascii_case(word);
        match self.0 {
            "" | "1" => Ok(true),
            "0" => Ok(false),
            _ if is("true") || is("false") => Ok(is("true")),
            _ => Err(VersionsError::BadFlag),
        }
    }

    fn real(self) -> Result<f64> {
        decimal(self.text()?.as_bytes()).ok_or(VersionsError::BadNumber)
    }

    fn within(self, low: f64, high: f64) -> Result<f64> {
        Some(self.real()?).filter(|it| (low..=high).contains(it)).ok_or(VersionsError::BadNumber)
    }

    fn scale(self) -> Result<f64> {
        self.within(0.0, 0.0).or_else(|_| self.within(1e-9, 1e9))
    }

    /// Up to 2^53, below which every whole number is exact.
    fn whole(self) -> Result<u64> {
        let real = self.within(0.0, (1u64 << 53) as f64)?;
        Some(real as u64).filter(|&whole| whole as f64 == real).ok_or(VersionsError::NotWhole)
    }

    fn megabytes(self) -> Result<u64> {
        Ok((self.within(0.0, 1e12)? * MEGABYTE + 0.5) as u64)
    }
}

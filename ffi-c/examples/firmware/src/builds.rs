//! The builds of the node's application, and the choice of those that suit this node. `build.rs` runs
//! it, so that the board needs no floating point. A board can also run it at boot.

use schedlet::versions::FactRelation::{self, AtLeast, AtMost};
use schedlet::versions::{
    AppVersion, Application, ClassCapacity, DeviceRecipe, Host, PlanClass, PlanClasses, Recipe,
    Requirement, Usage, VersionsError,
};
use schedlet::{Need, WHOLE};

use crate::hardware::{ACCELERATOR, HOST};

/// One version of the application.
struct Build {
    name: &'static str,
    /// A fraction of one accelerator, or a whole number of them.
    accelerators: f64,
    /// The accelerators that it was built for.
    device_memory: (FactRelation, u64),
}

const BUILDS: [Build; 4] = [
    Build { name: "cpu", accelerators: 0.0, device_memory: (AtLeast, 0) },
    Build { name: "small", accelerators: 0.25, device_memory: (AtMost, 4 << 20) },
    Build { name: "dual", accelerators: 2.0, device_memory: (AtLeast, 16 << 20) },
    Build { name: "huge", accelerators: 1.0, device_memory: (AtLeast, 64 << 20) },
];

const CLASSES: ClassCapacity = {
    let count = BUILDS.len() as u32;
    ClassCapacity { classes: count, requirements: count, device_recipes: count, text_bytes: 0 }
};

/// A build that this node can run, and what it takes here.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    /// What the agent's replies call it.
    pub name: &'static str,
    /// Thousandths of a core.
    pub cpu: u32,
    /// Its accelerators.
    pub need: Option<Need>,
}

impl Version {
    /// One that asks for nothing.
    pub const BLANK: Self = Self { name: "", cpu: 0, need: None };

    fn new(name: &'static str, usage: &Usage) -> Self {
        let thousandths = |number: f64| (number * f64::from(WHOLE) + 0.5) as u32;
        let need = usage.devices().first().map(|device| {
            let share = thousandths(device.share);
            let each = Need::fraction(ACCELERATOR, share.min(WHOLE));
            Need { min: share.div_ceil(WHOLE), among: device.among, ..each }
        });
        Self { name, cpu: thousandths(usage.cpus), need }
    }
}

/// All of the node's devices, those left when the large ones are taken, and none.
const DEVICE_COUNTS: [usize; 3] = [4, 2, 0];

/// The best version for each of those, and so the fastest first.
pub type Versions = [Version; DEVICE_COUNTS.len()];

/// The length of the scratch space that [`select`] needs.
pub const SCRATCH_BYTES: usize = PlanClasses::bytes(CLASSES) + Application::bytes(BUILDS.len());

/// Selects the versions. `scratch` is free again afterwards.
#[inline(never)]
pub fn select(scratch: &mut [u8], versions: &mut Versions) -> Result<(), VersionsError> {
    let (for_classes, for_application) = scratch
        .split_at_mut_checked(PlanClasses::bytes(CLASSES))
        .ok_or(VersionsError::BufferTooSmall)?;
    let mut classes = PlanClasses::new(for_classes, CLASSES)?;
    let mut listed = [AppVersion::default(); BUILDS.len()];
    for ((key, build), version) in (1..).zip(&BUILDS).zip(&mut listed) {
        build.declare(key, &mut classes)?;
        version.plan_class = key;
    }
    let application = Application::new(for_application, &classes, &listed)?;
    let mut usage = Usage::EMPTY;
    for (count, version) in DEVICE_COUNTS.into_iter().zip(versions) {
        let devices = HOST.devices.get(..count).ok_or(VersionsError::BadIndex)?;
        let device_facts = HOST.device_facts.get(..count).ok_or(VersionsError::BadIndex)?;
        let host = Host { devices, device_facts, ..HOST }.prepare()?;
        let build = application.select(&host, &mut usage)?.and_then(|index| BUILDS.get(index));
        *version = Version::new(build.ok_or(VersionsError::BadIndex)?.name, &usage);
    }
    Ok(())
}

impl Build {
    fn declare(&self, key: u64, classes: &mut PlanClasses) -> Result<(), VersionsError> {
        let ((relation, bytes), share) = (self.device_memory, self.accelerators);
        let device = DeviceRecipe { kind: ACCELERATOR.into(), share, ..DeviceRecipe::default() };
        let accelerated = PlanClass {
            key,
            requirements: &[Requirement::new(0, relation, bytes).on_device(0)],
            recipe: Recipe { cpu_fraction: 0.1, ..Recipe::default() },
            devices: &[device],
            text: &[],
        };
        classes.add(&if share > 0.0 {
            accelerated
        } else {
            PlanClass { key, ..Default::default() }
        })
    }
}

//! A set of plan classes, in the form that selection reads.

use bytemuck::{Pod, Zeroable};

use super::host::{CPUS_MAX, kind_bit};
use super::requirement::FactCheck;
use super::usage::round_up;
use super::{DeviceRecipe, PlanClass, Result, VersionsError};
use crate::storage::{Carver, Column, Spent, tables};

/// The most plan classes of one set.
pub const PLAN_CLASSES_MAX: u32 = 4096;

/// How much a set of plan classes can hold, over all its classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ClassCapacity {
    /// Classes.
    pub classes: u32,
    /// Requirements. A class of BOINC's has at most two more than it has tags.
    pub requirements: u32,
    /// Device recipes. A class of BOINC's has at most one.
    pub device_recipes: u32,
    /// Bytes of text. A class of BOINC's has at most those of its tags' values.
    pub text_bytes: u32,
}

impl ClassCapacity {
    pub(super) fn check(self) -> Result<()> {
        if self.classes <= PLAN_CLASSES_MAX { Ok(()) } else { Err(VersionsError::TooMany) }
    }
}

/// Consecutive rows of a [`Pile`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    start: u32,
    end: u32,
}

/// A column that only grows.
pub(super) struct Pile<'a, T> {
    rows: Column<'a, T>,
    pub len: u32,
}

impl<'a, T: Pod> Pile<'a, T> {
    pub const fn bytes(capacity: usize) -> usize {
        Column::<T>::bytes(capacity)
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, capacity: usize) -> Self {
        Self { rows: Column::carve(carver, capacity), len: 0 }
    }

    pub fn copy_from(&mut self, source: &Pile<'_, T>) -> crate::Result<()> {
        self.len = source.len;
        self.rows.copy_from(&source.rows)
    }

    pub fn move_from(&mut self, source: &mut Pile<'_, T>, _: Spent<'_>) -> crate::Result<()> {
        self.copy_from(source)
    }

    pub fn room(&self) -> usize {
        self.rows.len() - self.len as usize
    }

    pub fn push(&mut self, row: T) -> Result<()> {
        *self.rows.get_mut(self.len as usize).ok_or(VersionsError::Full)? = row;
        self.len += 1;
        Ok(())
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = T>) -> Result<Extent> {
        let start = self.len;
        rows.into_iter().try_for_each(|row| self.push(row))?;
        Ok(Extent { start, end: self.len })
    }

    #[inline(always)]
    pub fn at(&self, index: u32) -> Result<&T> {
        Ok(self.rows.at(index)?)
    }

    #[inline(always)]
    pub fn part(&self, extent: Extent) -> Result<&[T]> {
        self.rows.get(extent.start as usize..extent.end as usize).ok_or(VersionsError::Internal)
    }

    pub fn all(&self) -> &[T] {
        self.rows.get(..self.len as usize).unwrap_or_default()
    }

    pub fn all_mut(&mut self) -> &mut [T] {
        self.rows.get_mut(..self.len as usize).unwrap_or_default()
    }

    pub fn into_all(self) -> &'a [T] {
        self.rows.into_rows().get(..self.len as usize).unwrap_or_default()
    }
}

/// A class with its defaults filled in. An integer stands for each `bool`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ClassRow {
    pub key: u64,
    pub cpus: f64,
    pub cpu_fraction: f64,
    pub flops_scale: f64,
    pub memory: u64,
    pub memory_per_thread: u64,
    /// The memory of the smallest job.
    pub memory_min: u64,
    pub checks: Extent,
    pub devices: Extent,
    pub text: Extent,
    pub cpus_min: u32,
    pub threads_max: u32,
    pub threads_fact: u32,
    pub fixed_cpus: u32,
    reserved: u32,
    pub serial_without_fact: u8,
    pub tell_memory: u8,
    pub tell_threads: u8,
    pub uses_devices: u8,
}

/// A [`DeviceRecipe`] with its defaults filled in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceRecipeRow {
    pub kind: u64,
    pub share: f64,
    pub efficiency: f64,
    pub memory: u64,
    pub checks: Extent,
    pub share_fact: u32,
    pub share_by_fact: u8,
    pub share_by_memory: u8,
    pub any_kind: u8,
    pub presence_only: u8,
}

tables! {
    pub(super) struct ClassTables<'a>(capacity: ClassCapacity) {
        /// The first is the class of versions that name none.
        pub classes: Pile<'a, ClassRow> = (capacity.classes as usize).saturating_add(1),
        pub checks: Pile<'a, FactCheck> = capacity.requirements as usize,
        pub devices: Pile<'a, DeviceRecipeRow> = capacity.device_recipes as usize,
        pub text: Pile<'a, u8> = capacity.text_bytes as usize,
    }
}

/// Plan classes, in a buffer that the caller lends.
pub struct PlanClasses<'a>(pub(super) ClassTables<'a>);

impl<'a> PlanClasses<'a> {
    /// The size of buffer that a capacity needs, at any alignment.
    pub const fn bytes(capacity: ClassCapacity) -> usize {
        ClassTables::bytes(capacity).saturating_add(Carver::SLACK)
    }

    /// An empty set.
    ///
    /// # Errors
    /// `TooMany` or `BufferTooSmall`.
    pub fn new(buffer: &'a mut [u8], capacity: ClassCapacity) -> Result<Self> {
        capacity.check()?;
        Self::carve(&mut Carver::new(buffer, Self::bytes(capacity))?, capacity)
    }

    pub(super) fn carve(carver: &mut Carver<'a>, capacity: ClassCapacity) -> Result<Self> {
        let mut classes = Self(ClassTables::carve(carver, capacity));
        classes.store(&PlanClass::default())?;
        Ok(classes)
    }

    /// Adds a class, in time linear in the number of classes.
    ///
    /// # Errors
    /// What is wrong with the class, then `RepeatedClass`, then `Full`.
    pub fn add(&mut self, class: &PlanClass) -> Result<()> {
        class.check()?;
        let tables = &self.0;
        if self.find(class.key).is_some() {
            Err(VersionsError::RepeatedClass)
        } else if tables.classes.room() == 0
            || tables.checks.room() < class.requirements.len()
            || tables.devices.room() < class.devices.len()
            || tables.text.room() < class.text.len()
        {
            Err(VersionsError::Full)
        } else {
            self.store(class)
        }
    }

    pub(super) fn find(&self, key: u64) -> Option<u32> {
        self.0.classes.all().iter().position(|class| class.key == key).map(|index| index as u32)
    }

    fn store(&mut self, class: &PlanClass) -> Result<()> {
        let start = self.0.devices.len;
        for (subject, device) in (1..).zip(class.devices) {
            let checks = self.store_checks(class, subject)?;
            self.0.devices.push(DeviceRecipeRow::new(device, checks))?;
        }
        let recipe = &class.recipe;
        let cpus_min = round_up(recipe.cpus_min);
        let uses_devices = class.devices.iter().any(|device| !device.presence_only);
        let fixed_cpus = recipe.cpus > 0.0;
        // A fixed count of CPUs, or a device, fixes the threads too.
        let (threads_min, threads_max) = if fixed_cpus || uses_devices {
            (f64::from(round_up(recipe.cpus).max(1)), round_up(recipe.cpus).max(1))
        } else {
            let most = if recipe.threads_max == 0 { cpus_min } else { recipe.threads_max };
            (recipe.cpus_min.max(1.0), most.clamp(1, CPUS_MAX))
        };
        let threads_memory = (recipe.memory_per_thread as f64 * threads_min) as u64;
        let row = ClassRow {
            key: class.key,
            cpus: recipe.cpus,
            cpu_fraction: recipe.cpu_fraction,
            flops_scale: or_one(recipe.flops_scale),
            memory: recipe.memory,
            memory_per_thread: recipe.memory_per_thread,
            memory_min: recipe.memory.saturating_add(threads_memory),
            checks: self.store_checks(class, 0)?,
            devices: Extent { start, end: self.0.devices.len },
            text: self.0.text.extend(class.text.iter().copied())?,
            cpus_min,
            threads_max,
            threads_fact: recipe.threads_fact,
            fixed_cpus: fixed_cpus.into(),
            reserved: 0,
            serial_without_fact: recipe.serial_without_fact.into(),
            tell_memory: recipe.tell_memory.into(),
            tell_threads: recipe.tell_threads.into(),
            uses_devices: uses_devices.into(),
        };
        self.0.classes.push(row)
    }

    fn store_checks(&mut self, class: &PlanClass, subject: u16) -> Result<Extent> {
        let requirements = class.requirements.iter().filter(|it| it.subject == subject);
        self.0.checks.extend(requirements.map(FactCheck::new))
    }

    /// The [`kind_bit`]s without which a host cannot run the class.
    pub(super) fn kinds(&self, class: &ClassRow) -> Result<u64> {
        let devices = self.0.devices.part(class.devices)?.iter();
        Ok(devices.filter(|it| it.any_kind == 0).fold(0, |bits, it| bits | kind_bit(it.kind)))
    }
}

impl ClassRow {
    /// A speed that no host lifts the class above, in CPUs of that host. It errs upwards by more
    /// than rounding can.
    pub fn ceiling(&self) -> f64 {
        let cpus = if self.uses_devices != 0 {
            1.0 / self.cpu_fraction.abs()
        } else if self.fixed_cpus != 0 {
            self.cpus
        } else {
            self.threads_max.into()
        };
        cpus * self.flops_scale * (1.0 + 1e-9)
    }
}

impl DeviceRecipeRow {
    fn new(recipe: &DeviceRecipe, checks: Extent) -> Self {
        Self {
            kind: recipe.kind,
            share: or_one(recipe.share),
            efficiency: if recipe.presence_only { 0.0 } else { or_one(recipe.efficiency) },
            memory: recipe.memory,
            checks,
            share_fact: recipe.share_fact,
            share_by_fact: recipe.share_by_fact.into(),
            share_by_memory: recipe.share_by_memory.into(),
            any_kind: recipe.any_kind.into(),
            presence_only: recipe.presence_only.into(),
        }
    }
}

fn or_one(number: f64) -> f64 {
    if number == 0.0 { 1.0 } else { number }
}

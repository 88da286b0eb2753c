//! Declaring plan classes.

use core::ffi::{c_char, c_void};

use schedlet::versions::{
    ClassCapacity, DeviceRecipe, PlanClass, PlanClasses, Recipe, Requirement, name_key,
};

use crate::pointers::{
    array, checked, checked_one, handle_and_storage, handle_bytes, object, object_mut, output,
    string,
};
use crate::status::{Status, call};

/// Conditions on a host, and a recipe for what a job uses there.
#[repr(C)]
pub struct PlanClassForC {
    /// What versions call it: your own number other than 0, or the key of a name.
    pub key: u64,
    /// All must hold. A rejection names the first that does not.
    pub requirements: *const Requirement,
    /// Their number.
    pub requirements_len: usize,
    /// An entry for each kind of device, at most four.
    pub devices: *const DeviceRecipe,
    /// Their number.
    pub devices_len: usize,
    /// Bytes that reach the usage as they are.
    pub text: *const c_char,
    /// Their number.
    pub text_len: usize,
    /// CPUs, memory and speed.
    pub recipe: Recipe,
}

/// The key of a platform, a plan class or a kind of device, for callers who name them instead of
/// numbering them. Null and the empty name have the key 0, and all that are not UTF-8 share one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_name_key(name: *const c_char) -> u64 {
    // SAFETY: the caller vouches for the string.
    unsafe { string(name) }.map_or(u64::MAX, name_key)
}

/// The size of buffer that plan classes of this capacity need.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_plan_classes_bytes(capacity: ClassCapacity) -> usize {
    PlanClasses::bytes(capacity).saturating_add(handle_bytes::<PlanClasses>())
}

/// Builds an empty set of plan classes in `buffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_plan_classes_init(
    buffer: *mut c_void,
    len: usize,
    capacity: ClassCapacity,
    classes: *mut *mut PlanClasses,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, (handle, storage)) = (output(classes)?, handle_and_storage(buffer, len)?);
        classes.write(handle.write(PlanClasses::new(storage, capacity)?));
        Ok(())
    })
}

/// Copies a class into the set. Add every class before you build an application on the set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_plan_classes_add(
    classes: *mut PlanClasses,
    plan_class: *const PlanClassForC,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let class = object(plan_class)?;
        Ok(object_mut(classes)?.add(&PlanClass {
            key: class.key,
            requirements: checked(class.requirements, class.requirements_len)?,
            recipe: *checked_one(&raw const class.recipe)?,
            devices: checked(class.devices, class.devices_len)?,
            text: array(class.text.cast(), class.text_len)?,
        })?)
    })
}

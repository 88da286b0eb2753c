//! Plan classes in BOINC's vocabulary.

use core::ffi::{c_char, c_void};

use schedlet::versions::boinc::{BoincClasses, BoincTag};
use schedlet::versions::{ClassCapacity, PlanClasses};

use crate::pointers::{
    array, handle_and_storage, handle_bytes, object, object_mut, output, string,
};
use crate::status::{CallError, Status, call};
use crate::text::write_text;

/// A tag and its text, with entities decoded. White space around the text is ignored.
#[repr(C)]
pub struct BoincTagForC {
    /// The element's name.
    pub name: *const c_char,
    /// Its text. Null is the same as empty, which turns a flag on.
    pub value: *const c_char,
}

impl BoincTagForC {
    pub(super) unsafe fn read<'a>(&self) -> Result<(&'a str, &'a str), CallError> {
        // SAFETY: the caller vouches for the strings.
        unsafe { Ok((string(self.name)?, string(self.value)?)) }
    }
}

/// What a name stands for.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u32)]
pub enum BoincName {
    /// A fact of hosts: a `schedlet_boinc_fact` in lower case, or one of their `own_facts`.
    HostFact = 0,
    /// A fact of GPUs: a `schedlet_boinc_gpu_fact` in lower case, or one of their `own_facts`.
    GpuFact = 1,
    /// The fact of hosts that is 1 if the CPU has this feature.
    Feature = 2,
    /// A kind of device, as `gpu_type` spells it.
    Kind = 3,
}

/// The size of buffer that BOINC classes of this capacity need.
#[unsafe(no_mangle)]
pub extern "C" fn schedlet_boinc_classes_bytes(capacity: ClassCapacity) -> usize {
    BoincClasses::bytes(capacity).saturating_add(handle_bytes::<BoincClasses>())
}

/// Builds an empty set of BOINC classes in `buffer`. With `unknown_versions_pass`, a GPU that does
/// not report its driver or OpenCL version passes bounds on them, as in BOINC.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_init(
    buffer: *mut c_void,
    len: usize,
    capacity: ClassCapacity,
    unknown_versions_pass: bool,
    classes: *mut *mut BoincClasses,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, (handle, storage)) = (output(classes)?, handle_and_storage(buffer, len)?);
        let handle = handle.write(BoincClasses::new(storage, capacity)?);
        handle.unknown_versions_pass = unknown_versions_pass;
        classes.write(handle);
        Ok(())
    })
}

/// Adds the class that the children of one `<plan_class>` describe. It has the key of its name.
/// If the class is wrong and `at_fault` is not null, that receives the index of the tag at fault,
/// or `tags_len` for the class as a whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_add(
    classes: *mut BoincClasses,
    tags: *const BoincTagForC,
    tags_len: usize,
    at_fault: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, tags) = (object_mut(classes)?, array(tags, tags_len)?);
        let at_fault = (!at_fault.is_null()).then(|| output(at_fault)).transpose()?;
        let readable = tags.iter().map_while(|tag| tag.read().ok());
        let (tag, failure) = match readable.clone().count() {
            unreadable if unreadable < tags_len => (unreadable, CallError::BadText.into()),
            _ => match classes.add_class(readable.map(|(name, value)| BoincTag { name, value })) {
                Ok(_) => return Ok(()),
                Err(fault) => (fault.tag.unwrap_or(tags_len), fault.error.into()),
            },
        };
        if let Some(at_fault) = at_fault {
            at_fault.write(tag);
        }
        Err(failure)
    })
}

/// Writes the general set behind the BOINC classes: for an application, and to add classes of your
/// own that test the same facts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_general(
    classes: *mut BoincClasses<'static>,
    general: *mut *mut PlanClasses<'static>,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(general)?.write(object_mut(classes)?.classes_mut());
        Ok(())
    })
}

/// Writes the number of a fact or the key of a kind, for a class or a planning function of your
/// own. `meaning` is a `schedlet_boinc_name`. A new name counts as a requirement and as text, and
/// changes the classes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_number(
    classes: *mut BoincClasses,
    meaning: u32,
    name: *const c_char,
    number: *mut u64,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let (classes, name, number) = (object_mut(classes)?, string(name)?, output(number)?);
        number.write(match BoincName::from_repr(meaning).ok_or(CallError::BadEnum)? {
            BoincName::HostFact => classes.host_fact(name)?.into(),
            BoincName::GpuFact => classes.gpu_fact(name)?.into(),
            BoincName::Feature => classes.feature_fact(name)?.into(),
            BoincName::Kind => classes.kind(name)?,
        });
        Ok(())
    })
}

/// Writes the number of different regular expressions in the classes. Their indexes never change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_patterns_len(
    classes: *const BoincClasses,
    len: *mut u32,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        output(len)?.write(object(classes)?.patterns_len());
        Ok(())
    })
}

/// Writes a regular expression, for `regcomp` with `REG_EXTENDED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_boinc_classes_pattern(
    classes: *const BoincClasses,
    index: u32,
    buffer: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    // SAFETY: the caller vouches for the pointers.
    call(|| unsafe {
        let pattern = object(classes)?.pattern(index)?;
        write_text(buffer, capacity, len, |out| out.write_str(pattern))
    })
}

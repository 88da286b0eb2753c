//! Which of the limits around a job Slurm checks it against.

use core::ffi::c_char;

use schedlet::slurm::{Counter, LimitKind, SetLimit, SetOn, select_limits};
use schedlet::{Flag, LIMIT_GROUP_MAX, Measure};

use crate::pointers::{answer, array_mut, converted};
use crate::status::{CallError, Status, call};
use crate::text::write_text;

/// A limit that is set on something that a job counts in.
#[repr(C)]
pub struct SlurmLimitForC {
    /// Its name: a `schedlet_slurm_limit_kind`.
    pub kind: u32,
    /// Where it is set: a `schedlet_slurm_set_on`.
    pub on: u32,
    /// The resource, if its measure has one.
    pub resource: u32,
    /// Output: whether the job only counts in it, as in `schedlet_limit_use`.
    pub is_exempt: Flag,
}

impl SlurmLimitForC {
    fn read(&self) -> Result<SetLimit, CallError> {
        let on = SetOn::from_repr(self.on).ok_or(CallError::BadEnum)?;
        Ok(SetLimit { kind: kind_from(self.kind)?, on, resource: self.resource, is_exempt: false })
    }
}

fn kind_from(number: u32) -> Result<LimitKind, CallError> {
    LimitKind::from_repr(number).ok_or(CallError::BadEnum)
}

/// Settles which of up to `SCHEDLET_LIMIT_GROUP_MAX` limits a job is checked against. List those of
/// associations from the job's own upwards. `over_partition` is the flag `OverPartQOS` of the job's QOS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_select_limits(
    limits: *mut SlurmLimitForC,
    limits_len: usize,
    over_partition: bool,
) -> Status {
    call(|| {
        let limits = unsafe { array_mut(limits, limits_len) }?;
        let mut settled = converted::<_, _, LIMIT_GROUP_MAX>(limits, SlurmLimitForC::read)?;
        select_limits(&mut settled, over_partition);
        limits.iter_mut().zip(&settled).for_each(|(to, from)| to.is_exempt = from.is_exempt.into());
        Ok(())
    })
}

/// Gives what a `schedlet_slurm_limit_kind` counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_limit_measure(kind: u32, measure: *mut Measure) -> Status {
    call(|| unsafe { answer(measure, || Ok(kind_from(kind)?.measure())) })
}

/// Gives which jobs it counts together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_limit_counter(kind: u32, counter: *mut Counter) -> Status {
    call(|| unsafe { answer(counter, || Ok(kind_from(kind)?.counter())) })
}

/// Writes its name as Slurm spells it, such as "GrpTRES".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_slurm_limit_name(
    kind: u32,
    text: *mut c_char,
    capacity: usize,
    len: *mut usize,
) -> Status {
    call(|| {
        let name = kind_from(kind)?.into();
        unsafe { write_text(text, capacity, len, |out| out.write_str(name)) }
    })
}

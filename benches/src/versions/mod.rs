//! Application planning: the plain reference, random cases, and the workload that BOINC ran.

pub mod cases;
pub mod plain;
pub mod workload;

/// A zeroed buffer that lasts as long as the program, which spares callers a lifetime.
pub fn leak(bytes: usize) -> &'static mut [u8] {
    vec![0; bytes].leak()
}

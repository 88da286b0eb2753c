//! Another Rust library, with its own allocator, panic handler and unwinding.

#[unsafe(no_mangle)]
pub extern "C" fn neighbour_digits(number: u64) -> usize {
    std::panic::catch_unwind(|| number.to_string().len()).unwrap_or(0)
}

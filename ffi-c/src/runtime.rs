//! What a library without `std` must supply itself.

// A shared library records its use of `memcpy` only if it names libc.
#[cfg(unix)]
#[link(name = "c")]
unsafe extern "C" {}

unsafe extern "C" {
    /// cbindgen:ignore
    #[cfg_attr(feature = "prove-no-panic", link_name = "schedlet_a_panic_is_reachable")]
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

//! QEMU's boards. The console is the emulator's own, reached by semihosting.

pub use processor::{entry, start};
use semihosting::io::{Read, Write, stdin, stdout};
pub use semihosting::process::exit;

use crate::console::write_number;

/// The next byte of input; `None` at its end.
pub fn read_byte() -> Option<u8> {
    let mut byte = [0];
    (stdin().ok()?.read(&mut byte).ok()? == 1).then_some(byte[0])
}

/// Writes bytes, or ends the program if nobody reads them.
#[inline(never)]
pub fn write(bytes: &[u8]) {
    stdout().and_then(|mut out| out.write_all(bytes)).unwrap_or_else(|_| exit(1));
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(101)
}

/// Unused stack is filled with this, so that its deepest use can be found afterwards.
const PAINT: u32 = 0xC0DE_57AC;

/// How much of the stack is watched. Deeper use reads as this much.
const WATCHED_WORDS: usize = 1024;

unsafe extern "C" {
    /// The top of the stack, from the linker script.
    static mut _stack_start: u32;
}

/// The watched words, the deepest first.
fn watched() -> impl Iterator<Item = *mut u32> {
    (1..=WATCHED_WORDS).rev().map(|depth| (&raw mut _stack_start).wrapping_sub(depth))
}

/// What one message costs: the counter's steps in one call, and the program's deepest stack.
pub struct Meter {
    steps: u32,
}

impl Meter {
    /// Starts on one message.
    #[inline(never)]
    pub fn start() -> Self {
        let in_use = processor::stack_pointer();
        for word in watched().take_while(|word| word.addr() < in_use) {
            // SAFETY: the word is stack that no frame has, and no interrupt is enabled.
            unsafe { word.write_volatile(PAINT) };
        }
        Self { steps: 0 }
    }

    /// Makes a call, and counts its steps.
    #[inline(always)]
    pub fn time<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let before = processor::steps();
        let result = call();
        self.steps = processor::steps().wrapping_sub(before) & processor::STEPS_MAX;
        result
    }

    /// Ends the reply's line with the steps, and the bytes of stack.
    #[inline(never)]
    pub fn report(self) {
        // SAFETY: the word is within the stack.
        let clean = watched().take_while(|word| unsafe { word.read_volatile() } == PAINT).count();
        write_number(" # ", self.steps.into());
        write_number(" ", ((WATCHED_WORDS - clean) * size_of::<u32>()) as u64);
        write(b"\n");
    }
}

#[cfg(target_arch = "arm")]
mod processor {
    use cortex_m::peripheral::{SYST, syst::SystClkSource};
    pub use cortex_m_rt::entry;

    /// Handlers for the 32 interrupts that each board has, in place of a table for 240.
    #[unsafe(link_section = ".vector_table.interrupts")]
    #[unsafe(no_mangle)]
    static __INTERRUPTS: [extern "C" fn() -> !; 32] = [unexpected; 32];

    extern "C" fn unexpected() -> ! {
        super::exit(102)
    }

    pub const STEPS_MAX: u32 = (1 << 24) - 1;

    /// Starts SysTick, which counts down.
    pub fn start() {
        // SAFETY: nothing else uses the core's peripherals.
        let mut counter = unsafe { cortex_m::Peripherals::steal() }.SYST;
        counter.set_clock_source(SystClkSource::Core);
        counter.set_reload(STEPS_MAX);
        counter.enable_counter();
    }

    pub fn steps() -> u32 {
        SYST::get_current().wrapping_neg()
    }

    #[inline(always)]
    pub fn stack_pointer() -> usize {
        cortex_m::register::msp::read() as usize
    }
}

#[cfg(target_arch = "riscv32")]
mod processor {
    pub use riscv_rt::entry;

    pub const STEPS_MAX: u32 = u32::MAX;

    /// The counter of instructions runs from reset.
    pub fn start() {}

    pub fn steps() -> u32 {
        riscv::register::minstret::read() as u32
    }

    #[inline(always)]
    pub fn stack_pointer() -> usize {
        let pointer;
        // SAFETY: it only reads a register.
        unsafe { core::arch::asm!("mv {}, sp", out(reg) pointer, options(nomem, nostack)) };
        pointer
    }
}

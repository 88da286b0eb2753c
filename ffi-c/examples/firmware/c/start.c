/* The vector table of QEMU's mps2-an386. newlib's `_start` does the rest, and calls `main`. */
#include <stdint.h>

#define RAM_END 0x20400000u
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88u)

void _start(void);

static void reset(void) {
    COPROCESSOR_ACCESS |= 0xFu << 20; /* Turns the floating-point unit on. */
    __asm__ volatile("dsb; isb");
    _start();
}

__attribute__((section(".vectors"))) const uintptr_t vectors[] = {RAM_END, (uintptr_t)reset};

/* cortex-m-rt reads the names of interrupts here. The firmware names none. */

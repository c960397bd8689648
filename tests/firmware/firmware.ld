/* The regions ROM, CONSTANTS and RAM come from the board's table in tests/support/devices.py. */
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) } > ROM
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > ROM
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > CONSTANTS
  .model : { *(.model) } > CONSTANTS
  .data : { *(.data .data.* .sdata .sdata.* .init_array .init_array.*) } > RAM
  .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) . = ALIGN(8); stack_bottom = .; } > RAM
  stack_top = MIN(ORIGIN(RAM) + LENGTH(RAM), stack_bottom + 64K);
}
ASSERT(SIZEOF(.data) == 0, "something would have to be copied or run at start-up")

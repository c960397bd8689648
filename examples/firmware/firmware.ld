/* A small Cortex-M4 part: the link fails if the firmware does not fit it.
   SPDX-License-Identifier: 0BSD */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 64K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 8K
}

ENTRY(on_reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH

  /* Named by --weights-section. It could as well be in external flash. */
  .weights : { *(.weights) } > FLASH

  /* Lowest in RAM, so that an overflow does not write over variables. */
  .stack (NOLOAD) : { . += 4K; stack_top = .; } > RAM

  .data : ALIGN(4) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
}

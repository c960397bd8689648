/* Clang calls two functions of its own accord that not every linker has or that a package may not need. Each
   object gets a local one.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_SYSTEM_H
#define MLPK_SYSTEM_H

#if defined(__clang__) && defined(__MINGW64__) && defined(__x86_64__)
/* Touches each page of a new frame of RAX bytes, from the top, and changes no register. */
__asm__(
    ".text\n"
    ".seh_proc ___chkstk_ms\n"
    "___chkstk_ms:\n"
    "  pushq %rax\n"
    "  .seh_pushreg %rax\n"
    "  pushq %rcx\n"
    "  .seh_pushreg %rcx\n"
    "  .seh_endprologue\n"
    "  leaq 24(%rsp), %rcx\n"
    "1:cmpq $4096, %rax\n"
    "  jb 2f\n"
    "  subq $4096, %rcx\n"
    "  subq $4096, %rax\n"
    "  testb %al, (%rcx)\n"
    "  jmp 1b\n"
    "2:subq %rax, %rcx\n"
    "  testb %al, (%rcx)\n"
    "  popq %rcx\n"
    "  popq %rax\n"
    "  retq\n"
    ".seh_endproc\n");
#elif defined(__clang__) && defined(__APPLE__) && defined(__x86_64__)
__asm__(
    ".text\n"
    "___bzero:\n"
    "  movq %rsi, %rdx\n"
    "  xorl %esi, %esi\n"
    "  jmp _memset\n");
#elif defined(__clang__) && defined(__APPLE__) && defined(__aarch64__)
__asm__(
    ".text\n"
    ".p2align 2\n"
    "_bzero:\n"
    "  mov x2, x1\n"
    "  mov w1, #0\n"
    "  b _memset\n");
#endif

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* A 32-bit x86 program: 10 calls of getppid() and one of umask(), which is a 64-bit exit's number. */
	.globl _start
_start:
	mov $10, %esi
again:
	mov $64, %eax
	int $0x80
	dec %esi
	jnz again
	xor %ebx, %ebx
	mov $60, %eax
	int $0x80
	mov $1, %eax
	int $0x80

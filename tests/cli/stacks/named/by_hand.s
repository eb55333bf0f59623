# SPDX-License-Identifier: GPL-2.0-only
# Symbols as people write them: without a type, a size or either, or with the wrong type.
	.text
	.globl no_type, no_size, neither, as_data
no_type:
	inc %rax
	ret
	.size no_type, . - no_type

	.type no_size, @function
no_size:
	.cfi_startproc
	inc %rax
	ret
	.cfi_endproc

neither:
	mov $3, %eax
local_loop:
	dec %eax
	jnz local_loop
	jmp last_in_its_section

	.type as_data, @object
as_data:
	inc %rax
	ret
	.size as_data, . - as_data

	.section by_hand, "ax"
last_in_its_section:
	inc %rax
	ret

	.section .note.GNU-stack, ""

/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's memory, through /proc/kcore, and the parsing of its addresses and symbols. */
#pragma once

#include "base/error.h"

struct kcore;

int kcore_open(struct kcore **result, struct error *err);
void kcore_free(struct kcore *kcore);
DEFINE_CLEANUP(struct kcore *, kcore_free)

/* Returns how many bytes it read, which is fewer if the kernel's memory ends first. */
size_t kcore_read(struct kcore *kcore, u64 address, void *bytes, size_t len);

/* Decimal or 0x hex, or bare hex with all 16 digits, as the kernel prints it. */
bool address_parse(const char *text, u64 *address);
/* Cuts any +OFFSET off @text. */
int address_take_offset(char *text, u64 *offset, struct error *err);

/* Of the kernel or a module. An unknown one is -ENOENT, and the message suggests another. */
int kernel_symbol_address(const char *wanted, u64 *address, struct error *err);

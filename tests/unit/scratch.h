/* SPDX-License-Identifier: GPL-2.0-only */
/* An empty working directory for each test, and ways to see what is in it. */
#pragma once

#include "unit.h"

int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* Unpacked if it is gzipped, and followed by a NUL. @len may be NULL. The caller frees it. */
char *scratch_read(const char *path, size_t *len);
void scratch_write(const char *path, const char *text);

void assert_file_holds(const char *path, const char *text);
/* @names: sorted, each followed by a space. */
void assert_directory_holds(const char *names);

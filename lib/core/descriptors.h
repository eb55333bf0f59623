/* SPDX-License-Identifier: GPL-2.0-only */
/* The limit on open files. */
#pragma once

#include <kscope/base.h>

/* Events times threads times CPUs soon passes the usual soft limit of 1024. */
void descriptors_raise_limit(void);
/* Fails unless some are left: a /proc file that cannot be opened looks like a task that is gone. */
int descriptors_check_spare(struct error *err);

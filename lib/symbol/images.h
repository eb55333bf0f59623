/* SPDX-License-Identifier: GPL-2.0-only */
/* The program and libraries that a running process has loaded, and what they define. */
#pragma once

#include <kscope/memory.h>

struct spaces;

/* Appends those of @pid, the program first. */
int images_list(struct spaces *spaces, pid_t pid, image_vec *images, struct error *err);

/* SPDX-License-Identifier: GPL-2.0-only */
/* The program and libraries that a running process has loaded, and what they define. */
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "base/nearest.h"
#include "base/vec.h"
#include "stack/spaces.h"

struct image {
	struct module *module;
	u64 bias;
};

typedef VEC(struct image) image_vec;

/* Appends those of @pid, the program first. */
int images_list(struct spaces *spaces, pid_t pid, image_vec *images, struct error *err);

/*
 * A variable or function, also a static one, with its address in the process as st_value. If there
 * is none, the result is -ENOENT, there is no message, and @nearest has been offered the others.
 */
int images_find_symbol(const image_vec *images, struct nearest *nearest, GElf_Sym *symbol,
		       struct error *err);

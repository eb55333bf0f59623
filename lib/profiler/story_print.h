/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of an outlier's story, as text or JSON. */
#pragma once

#include "aggregate/detail/detail.h"
#include "core/prof_dev.h"

struct story_printer {
	struct prof_dev *dev;
	u64 before_ns;
	struct writer margin, suffix;
};

void story_print(struct story_printer *printer, const struct outlier *outlier,
		 const struct story_line *line);
void story_printer_free(struct story_printer *printer);

/* SPDX-License-Identifier: GPL-2.0-only */
/* An outlier's lines for --detail, as text or JSON. */
#pragma once

#include "aggregate/detail/detail.h"
#include "core/prof_dev.h"

struct detail_printer {
	struct prof_dev *dev;
	u64 before_ns;
	struct writer margin, suffix;
};

void detail_print(struct detail_printer *printer, const struct outlier *outlier,
		  const struct detail_line *line);
void detail_printer_free(struct detail_printer *printer);

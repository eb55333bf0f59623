/* SPDX-License-Identifier: GPL-2.0-only */
/* What --detail asks for. */
#pragma once

#include "base/error.h"

enum { SAME_CPU = 1, SAME_PID = 2, SAME_TID = 4, SAME_KEY = 8 };
enum { SIDE_START = 1, SIDE_END = 2 };

/* The LIST of --detail. */
struct detail_spec {
	bool wanted;
	unsigned int same;  /* an event must meet one of these, if there are any */
	unsigned int sides; /* which of the pair's events to compare with; 0 for both */
	u64 before_ns, after_ns, hide_ns;
};

/* For OPTION_CUSTOM: adds the items of @text to a struct detail_spec. */
int detail_spec_parse(const char *text, void *spec, struct error *err);

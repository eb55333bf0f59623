/* SPDX-License-Identifier: GPL-2.0-only */
/* A struct probe_sites as tracefs and a format file see it. */
#pragma once

#include <kscope/probes.h>

bool probe_sites_suit_tracefs(const struct probe_sites *sites);
/* The end of a format file: the fields from @offset on, and a print format that starts as given. */
void probe_sites_write_format(const struct probe_sites *sites, unsigned int offset,
			      const char *format, const char *arguments, struct writer *out);

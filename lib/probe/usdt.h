/* SPDX-License-Identifier: GPL-2.0-only */
/* Static probes, which a program lists in its .note.stapsdt section. */
#pragma once

#include <kscope/probes.h>

/* Appends the matches, in order of provider and name. A file that is not ELF has none. */
void usdt_find(const char *path, const struct usdt_pattern *pattern, usdt_vec *probes);
/* @text is [PROVIDER:]NAME[(TYPE,...)], and must name one probe. */
int usdt_make_sites(const char *path, const char *label, const char *text,
		    struct probe_sites *sites, struct error *err);

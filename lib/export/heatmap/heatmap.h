/* SPDX-License-Identifier: GPL-2.0-only */
/* --heatmap: values over time, as "TIME VALUE" lines in NAME.lat and a picture in NAME.svg. */
#pragma once

#include <kscope/base.h>

struct heatmap;

/* @unit labels the picture: "ns" for times, or whatever the value counts. */
int heatmap_open(const char *name, const char *unit, struct heatmap **opened, struct error *err);
/* Whether one of its files would take the place of the one that @fd is open on. */
bool heatmap_replaces(const struct heatmap *heatmap, int fd);
/* Finishes both files, and appends their paths to @written. */
int heatmap_write(struct heatmap *heatmap, string_vec *written, struct error *err);
/* Without heatmap_write(), earlier files of that name are left as they were. */
void heatmap_free(struct heatmap *heatmap);

/* SPDX-License-Identifier: GPL-2.0-only */
/* The writer of each format. A failed write shows when the file is committed. */
#pragma once

#include "export/outfile.h"
#include "export/paths.h"

void folded_write(const struct profile *profile, struct outfile *file);
void flame_write(const struct profile *profile, struct outfile *file);
void html_write(const struct profile *profile, struct outfile *file);
void pprof_write(const struct profile *profile, struct outfile *file);
void firefox_write(const struct profile *profile, struct outfile *file);

/* Both sort @paths. In PATHS_OFFSETS, each frame gets a line, innermost first. */
void folded_write_paths(struct paths *paths, struct outfile *file);
void flame_write_paths(const struct profile *profile, struct paths *paths, struct outfile *file);

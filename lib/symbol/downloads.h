/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Debug files from debuginfod. Its library blocks, and brings libcurl and some thirty others, so a
 * helper process loads it and fetches one file at a time.
 */
#pragma once

#include "symbol/elf_file.h"

struct downloads;

struct downloads *downloads_new(void);
/* Unless the run was interrupted, finishes what was begun, so that the next run finds it cached. */
void downloads_free(struct downloads *downloads);

/* As open_regular(). -ENOENT without DEBUGINFOD_URLS. */
int downloads_open(struct downloads *downloads, const struct build_id *id);
/* Why a stripped file gets no download at present, and the remedy; or NULL. */
const char *downloads_trouble(const struct downloads *downloads);

/* While events flow, a file that does not come at once is not waited for: the result is -EINPROGRESS. */
void downloads_defer(struct downloads *downloads, bool defer);
/* Counts those results. */
u64 downloads_deferrals(const struct downloads *downloads);
/* Takes note of what has arrived, and asks for the next file. */
void downloads_poll(struct downloads *downloads);
/* Changes whenever asking again may give another result. */
u64 downloads_generation(const struct downloads *downloads);

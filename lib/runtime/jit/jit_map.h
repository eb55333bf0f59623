/* SPDX-License-Identifier: GPL-2.0-only */
/* The names that a runtime gives its generated code, in /tmp/perf-PID.map. */
#pragma once

#include "symbol/roots.h"
#include "symbol/symbol.h"

struct jit_map;

/* Notes where the file is or will be, while @pid is still running. */
struct jit_map *jit_map_new(struct roots *roots, pid_t pid, u64 run_start_ns);
void jit_map_free(struct jit_map *map);

/* As the process sees it. */
const char *jit_map_path(const struct jit_map *map);
/* Reads the process's user and options again, to check the file's owner and to give advice. */
void jit_map_study_process(struct jit_map *map);
/* Whether its runtime lists code before that runs, so that the map is always up to date. */
bool jit_map_is_current(struct jit_map *map);
/* For a current map, a number that differs for each line that has held @address; else 0. */
u64 jit_map_version(struct jit_map *map, u64 address);
/* Reads what has been written since the last call. The result rises whenever there was any. */
u64 jit_map_refresh(struct jit_map *map);
/* Where lines overlap, the last one holds. */
bool jit_map_find(struct jit_map *map, u64 address, struct symbol *symbol);

/* Why names are missing and what to do. A literal. */
const char *jit_map_lack(const struct jit_map *map);
size_t jit_map_bytes(const struct jit_map *map);

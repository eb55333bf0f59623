/* SPDX-License-Identifier: GPL-2.0-only */
/* The performance monitoring units that sysfs describes, and how each encodes its events. */
#pragma once

#include "base/vec.h"
#include "target/cpus.h"

#define PMU_ROOT "/sys/bus/event_source/devices"

/* The members of perf_event_attr that select an event. */
struct encoding {
	u32 type;
	u64 config, config1, config2;
};

struct pmu {
	char *name, *path;
	u32 type;
	struct perf_cpu_map *cpus; /* where its events are opened; NULL for anywhere */
	bool hybrid;		   /* it serves one of several kinds of core */
	bool is_arm;		   /* it serves cores, and is not x86's */
};

typedef VEC(struct pmu) pmu_vec;

/* Appends the unit in @root/@name, if there is one. */
bool pmus_add(const char *root, const char *name, pmu_vec *pmus);
/* Appends the unit of each kind of core. Fails, with the reason, if there is none. */
int pmus_add_cores(const char *root, pmu_vec *pmus, struct error *err);
/* Drops those that serve none of @cpus. */
void pmus_restrict(pmu_vec *pmus, const struct perf_cpu_map *cpus);
void pmus_free(pmu_vec *pmus);

/* Encodes "event=0xcd,umask=1,edge" by the unit's format files, over what @encoding holds. */
int pmu_encode_terms(const struct pmu *pmu, const char *terms, struct encoding *encoding,
		     struct error *err);
bool pmu_has_event(const struct pmu *pmu, const char *name);
/*
 * Encodes one of the unit's named events, or else a generic one of the kernel's; -ENOENT if it is
 * neither. A @name with a = in it is a list of terms.
 */
int pmu_encode(const struct pmu *pmu, const char *name, struct encoding *encoding,
	       struct error *err);

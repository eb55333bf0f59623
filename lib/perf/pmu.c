// SPDX-License-Identifier: GPL-2.0-only
#include <glob.h>
#include <linux/perf_event.h>

#include <kscope/counters.h>

#define DTLB(op, result)                                               \
	(PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_##op << 8 | \
	 PERF_COUNT_HW_CACHE_RESULT_##result << 16)

/* The kernel translates these itself, for any processor. They go by perf's names. */
static const struct generic_event {
	const char *name;
	u32 type;
	u64 config;
	const char *on_arm; /* the same event's name in sysfs */
} generic_events[] = {
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cpu_cycles" },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "inst_retired" },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "dTLB-loads", PERF_TYPE_HW_CACHE, DTLB(READ, ACCESS) },
	{ "dTLB-load-misses", PERF_TYPE_HW_CACHE, DTLB(READ, MISS) },
	{ "dTLB-stores", PERF_TYPE_HW_CACHE, DTLB(WRITE, ACCESS) },
	{ "dTLB-store-misses", PERF_TYPE_HW_CACHE, DTLB(WRITE, MISS) },
};

bool pmus_add(const char *root, const char *name, pmu_vec *pmus)
{
	__autofree char *path = xasprintf("%s/%s", root, name);
	__autofree char *list = file_read_line(path, "cpus") ?: file_read_line(path, "cpumask");
	s64 type = file_read_number(path, "type");
	__autoerror struct error ignored = {};
	struct perf_cpu_map *cpus = NULL;

	/* The list is empty while all of its CPUs are offline. */
	if (type < 0 || (list && cpus_parse(list, &cpus, &ignored) < 0))
		return false;
	vec_push(pmus, { xstrdup(name), TAKE(path), type, cpus });
	return true;
}

int pmus_add_cores(const char *root, pmu_vec *pmus, struct error *err)
{
	__autofree char *pattern = xasprintf("%s/*/cpus", root);
	__cleanup(globfree) glob_t found = {};
	size_t first = pmus->len;

	if (pmus_add(root, "cpu", pmus))
		return 0;
	/* On arm64 and hybrid x86, the unit of a core is one that has this file. */
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		*strrchr(found.gl_pathv[i], '/') = '\0';
		pmus_add(root, strrchr(found.gl_pathv[i], '/') + 1, pmus);
	}
	for (size_t i = first; i < pmus->len; i++) {
		pmus->at[i].hybrid = found.gl_pathc > 1;
		pmus->at[i].is_arm = !skip_prefix(pmus->at[i].name, "cpu_");
	}
	if (pmus->len > first)
		return 0;
	return error_system(err, -ENODEV,
			    "this machine has no hardware counters (%s lists no CPU); run on bare "
			    "metal, or give the virtual machine a PMU",
			    root);
}

static void pmu_free(struct pmu *pmu)
{
	perf_cpu_map__put(pmu->cpus);
	free(pmu->name);
	free(pmu->path);
}

void pmus_restrict(pmu_vec *pmus, const struct perf_cpu_map *cpus)
{
	size_t kept = 0;

	vec_for_each(pmu, pmus) {
		__cleanup(perf_cpu_map__putp) struct perf_cpu_map *shared =
			cpus_intersect(pmu->cpus ?: cpus, cpus);

		if (shared)
			pmus->at[kept++] = *pmu;
		else
			pmu_free(pmu);
	}
	pmus->len = kept;
}

void pmus_free(pmu_vec *pmus)
{
	vec_for_each(pmu, pmus)
		pmu_free(pmu);
	vec_free(pmus);
}

static u64 *config_word(struct encoding *encoding, const char *name)
{
	if (streq(name, "config"))
		return &encoding->config;
	if (streq(name, "config1"))
		return &encoding->config1;
	return streq(name, "config2") ? &encoding->config2 : NULL;
}

/* "0-7,32-35" as a mask, or 0 if it is malformed. */
static u64 parse_bits(const char *ranges)
{
	u64 mask = 0;
	char *end;

	do {
		unsigned long low = strtoul(ranges, &end, 10), high = low;

		if (*end == '-')
			high = strtoul(end + 1, &end, 10);
		if (end == ranges || low > high || high > 63)
			return 0;
		mask |= UINT64_MAX >> (63 - high) & UINT64_MAX << low;
		ranges = end + 1;
	} while (*end == ',');
	return *end ? 0 : mask;
}

/* Spreads @value over the bits of @mask, lowest first. Returns whether it fits. */
static bool deposit(u64 *word, u64 mask, u64 value)
{
	for (*word &= ~mask; mask; mask &= mask - 1, value >>= 1)
		*word |= value & 1 ? mask & -mask : 0;
	return !value;
}

static int encode_term(const struct pmu *pmu, const char *name, const char *text,
		       struct encoding *encoding, struct error *err)
{
	__autofree char *directory = xasprintf("%s/format", pmu->path);
	__autofree char *format = file_read_line(directory, name);
	u64 *word = config_word(encoding, name), mask = UINT64_MAX, value;
	char *ranges = format, *end;

	if (!format && !word)
		return error_system(err, -EOPNOTSUPP, "%s has no term '%s'", directory, name);
	if (format) {
		word = config_word(encoding, strsep(&ranges, ":"));
		mask = ranges ? parse_bits(ranges) : 0;
	}
	if (!word || !mask)
		return error_system(err, -EINVAL, "cannot make sense of %s/%s", directory, name);
	value = strtoull(text, &end, 0);
	if (end == text || *end || !deposit(word, mask, value))
		return error_system(err, -ERANGE, "%s=%s does not fit the %d bits that %s gives it",
				    name, text, __builtin_popcountll(mask), pmu->name);
	return 0;
}

int pmu_encode_terms(const struct pmu *pmu, const char *terms, struct encoding *encoding,
		     struct error *err)
{
	__autofree char *copy = xstrdup(terms);
	char *rest = copy, *term;
	int r = 0;

	encoding->type = pmu->type;
	while (r == 0 && (term = strsep(&rest, ","))) {
		const char *name = strsep(&term, "=");

		r = encode_term(pmu, name, term ?: "1", encoding, err);
	}
	return r;
}

bool pmu_has_event(const struct pmu *pmu, const char *name)
{
	__autofree char *path = xasprintf("%s/events/%s", pmu->path, name);

	return access(path, R_OK) == 0;
}

int pmu_encode(const struct pmu *pmu, const char *name, struct encoding *encoding,
	       struct error *err)
{
	__autofree char *directory = xasprintf("%s/events", pmu->path);
	__autofree char *terms = file_read_line(directory, name);

	*encoding = (struct encoding){};
	if (terms || strchr(name, '='))
		return pmu_encode_terms(pmu, terms ?: name, encoding, err);
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *generic = &generic_events[i];

		if (!streq(generic->name, name))
			continue;
		if (generic->on_arm && pmu_has_event(pmu, generic->on_arm))
			return pmu_encode(pmu, generic->on_arm, encoding, err);
		encoding->type = generic->type;
		encoding->config = generic->config;
		/* arm_pmu refuses a type here before Linux 6.6, and is found by the CPU without one. */
		if (pmu->hybrid && !pmu->is_arm)
			encoding->config |= (u64)pmu->type << PERF_PMU_TYPE_SHIFT;
		return 0;
	}
	return error_system(err, -ENOENT, "this processor has no event %s (see %s)", name,
			    directory);
}

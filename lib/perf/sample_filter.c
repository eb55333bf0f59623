// SPDX-License-Identifier: GPL-2.0-only
/* Checks the conditions, and loads bpf/sample_filter.bpf.c with them. */
#include "perf/sample_filter.h"

#include <ctype.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <kscope/sampling.h>
#include "bpf/bpf_load.h"
#include "bpf/sample_filter.h"
#include "sample_filter.skel.h"
#include "target/proc.h"

/* The first kernel whose need-resched flags can be told only from its configuration. */
#define FIRST_LAZY_RELEASE "6.13"
#define OLDER_CONFIG "CONFIG_HAVE_GENERIC_TIF_BITS=n\nCONFIG_ARCH_HAS_PREEMPT_LAZY=n\n"

#define SCHED_POLICY_MAX 7
#define SCHED_POLICY_UNUSED 4

struct sample_filter {
	struct sample_filter_bpf *skeleton;
};

DEFINE_CLEANUP(struct sample_filter_bpf *, sample_filter_bpf__destroy)

static bool any_given(const struct sample_filter_options *options)
{
	return options->irqs_disabled != -1 || options->need_resched != -1 ||
	       options->exclude_pid != -1 || options->nr_running_min != -1 ||
	       options->nr_running_max != -1 || options->sched_policy != -1 || options->prio;
}

static int check_numbers(const struct sample_filter_options *options, struct error *err)
{
	const struct {
		const char *name;
		s64 value, max;
	} numbers[] = {
		{ "irqs_disabled", options->irqs_disabled, 1 },
		{ "tif_need_resched", options->need_resched, 1 },
		{ "exclude_pid", options->exclude_pid, INT_MAX },
		{ "nr_running_min", options->nr_running_min, INT_MAX },
		{ "nr_running_max", options->nr_running_max, INT_MAX },
	};
	s64 policy = options->sched_policy;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i].value < -1 || numbers[i].value > numbers[i].max)
			return error_usage(err, "--%s: %ld is not between 0 and %ld",
					   numbers[i].name, numbers[i].value, numbers[i].max);
	if (options->nr_running_max >= 0 && options->nr_running_min > options->nr_running_max)
		return error_usage(
			err,
			"--nr_running_min %ld is above --nr_running_max %ld, which no sample meets",
			options->nr_running_min, options->nr_running_max);
	if (policy < -1 || policy > SCHED_POLICY_MAX || policy == SCHED_POLICY_UNUSED)
		return error_usage(
			err,
			"--sched_policy: there is no policy %ld; use 0 (normal), 1 (FIFO), "
			"2 (RR), 3 (batch), 5 (idle), 6 (deadline) or 7 (ext)",
			policy);
	return 0;
}

_Static_assert(NR_PRIORITIES == SAMPLE_NR_PRIORITIES, "the program has the same table");

/* Moves @at past a priority, if it is at one. */
static bool take_priority(const char **at, unsigned long *priority)
{
	char *end;

	*at += strspn(*at, " ");
	if (!isdigit((unsigned char)**at))
		return false;
	*priority = strtoul(*at, &end, 10);
	if (*priority >= SAMPLE_NR_PRIORITIES)
		return false;
	*at = end + strspn(end, " ");
	return true;
}

static int bad_priorities(const char *list, const char *at, const char *problem, struct error *err)
{
	int ret =
		error_usage(err, "--prio: %s; list kernel priorities from 0 to %d, as in 0-99,120",
			    problem, SAMPLE_NR_PRIORITIES - 1);

	error_point_at(err, list, at - list, MAX(strcspn(at, ","), 1));
	return ret;
}

int sample_filter_parse_priorities(const char *list, u8 *listed, struct error *err)
{
	for (const char *at = list;; at++) {
		const char *range = at;
		unsigned long first, last;

		if (!take_priority(&at, &first))
			return bad_priorities(list, at, "not a priority", err);
		last = first;
		if (*at == '-') {
			at++;
			if (!take_priority(&at, &last))
				return bad_priorities(list, at, "not a priority", err);
		}
		if (last < first)
			return bad_priorities(list, range, "the range runs backwards", err);
		memset(listed + first, true, last - first + 1);
		if (!*at)
			return 0;
		if (*at != ',')
			return bad_priorities(list, at, "expected a comma", err);
	}
}

static u32 own_pid_namespace(void)
{
	struct stat namespace;

	if (proc_in_initial_pid_namespace() || stat("/proc/self/ns/pid", &namespace) < 0)
		return 0;
	return namespace.st_ino;
}

bool sample_filter_has_pseudo_nmi(const char *boot_options)
{
	static const char name[] = "irqchip.gicv3_pseudo_nmi=";
	const char *value = NULL;

	for (const char *at = boot_options; at && (at = strstr(at, name)); at = value)
		value = at + strlen(name);
	/* As kstrtobool() reads it. */
	return value && ((*value && strchr("1yYtT", *value)) || !strncasecmp(value, "on", 2));
}

/* What libbpf is to take for the kernel's configuration; NULL has it read the real one. */
static int choose_config(const struct sample_conditions *wanted, const char **config,
			 struct error *err)
{
	__autofree char *path = NULL;
	struct utsname kernel;

	uname(&kernel);
	*config = OLDER_CONFIG;
	if (wanted->need_resched < 0 || strverscmp(kernel.release, FIRST_LAZY_RELEASE) < 0)
		return 0;

	*config = NULL;
	path = xasprintf("/boot/config-%s", kernel.release);
	if (access(path, R_OK) < 0 && access("/proc/config.gz", R_OK) < 0)
		return error_system(err, -ENOENT,
				    "--tif_need_resched: where the flag is depends on the kernel's "
				    "configuration; provide %s or /proc/config.gz",
				    path);
	return 0;
}

static int load(const struct sample_conditions *wanted, struct sample_filter **filter,
		struct error *err)
{
	__cleanup(sample_filter_bpf__destroyp) struct sample_filter_bpf *skeleton = NULL;
	LIBBPF_OPTS(bpf_object_open_opts, options);
	bool by_queue = wanted->nr_running_min >= 0 || wanted->nr_running_max >= 0;
	int ret = choose_config(wanted, &options.kconfig, err);

	if (ret)
		return ret;
	skeleton = sample_filter_bpf__open_opts(&options);
	ret = bpf_check_open(skeleton, err);
	if (ret)
		return ret;
	skeleton->rodata->wanted = *wanted;
	ret = bpf_load_skeleton(skeleton->skeleton, "the sample filter", err);
	if (ret && ret != -EPERM)
		error_append(err, "; it needs a kernel with CONFIG_DEBUG_INFO_BTF%s",
			     by_queue ? " and CONFIG_FAIR_GROUP_SCHED" : "");
	if (ret)
		return ret;

	*filter = NEW(struct sample_filter);
	(*filter)->skeleton = TAKE(skeleton);
	return 0;
}

int sample_filter_open(const struct sample_filter_options *options, struct sample_filter **filter,
		       struct error *err)
{
	struct sample_conditions wanted = {
		.irqs_disabled = options->irqs_disabled,
		.need_resched = options->need_resched,
		.exclude_pid = options->exclude_pid,
		.nr_running_min = options->nr_running_min,
		.nr_running_max = options->nr_running_max,
		.policy = options->sched_policy,
		.by_priority = options->prio != NULL,
	};
	__autofree char *boot_options = NULL;
	int ret;

	*filter = NULL;
	if (!any_given(options))
		return 0;
	wanted.pid_namespace = own_pid_namespace();
	boot_options = file_read_line("/proc", "cmdline");
	wanted.pseudo_nmi = sample_filter_has_pseudo_nmi(boot_options);
	ret = check_numbers(options, err);
	if (!ret && options->prio)
		ret = sample_filter_parse_priorities(options->prio, wanted.priorities, err);
	return ret ?: load(&wanted, filter, err);
}

int sample_filter_fd(const struct sample_filter *filter)
{
	return bpf_program__fd(filter->skeleton->progs.kscope_sample);
}

int sample_filter_chain_map(const struct sample_filter *filter)
{
	return bpf_map__fd(filter->skeleton->maps.next);
}

void sample_filter_free(struct sample_filter *filter)
{
	if (!filter)
		return;
	sample_filter_bpf__destroy(filter->skeleton);
	free(filter);
}

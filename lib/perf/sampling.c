// SPDX-License-Identifier: GPL-2.0-only
#include "perf/sampling.h"

#include <inttypes.h>

#include <kscope/sampling.h>
#include "event/event.h"
#include "perf/counters.h"
#include "perf/libperf.h"
#include "perf/ring.h"
#include "perf/sample_filter.h"
#include "perf/side_band.h"

#define USUAL_CPU_KHZ 3000000LL

struct event *sampled_event_new(const char *name, const struct sampling *sampling,
				struct machine *machine, event_vec *events)
{
	struct event *event = NEW(struct event);

	*event = (struct event){
		.kind = EVENT_SAMPLED,
		.name = xstrdup(name),
		.full_name = xstrdup(name),
		.source = xstrdup(name),
		.index = events->len,
		.scope.env = &machine->env,
		.sampling = *sampling,
	};
	expr_scope_add_task(&event->scope);
	vec_push(events, event);
	return event;
}

/* The kernel lowers it when sampling takes too long, so it is read anew each time. */
static u64 max_frequency_hz(void)
{
	s64 hz = file_read_number("/proc/sys/kernel", "perf_event_max_sample_rate");

	return hz > 0 ? (u64)hz : UINT64_MAX;
}

void sampling_set_encoding(struct sampling *sampling, const struct encoding *encoding)
{
	sampling->type = encoding->type;
	sampling->config = encoding->config;
	sampling->config1 = encoding->config1;
	sampling->config2 = encoding->config2;
}

void sampling_select(const struct sampling *sampling, struct perf_event_attr *attr)
{
	attr->type = sampling->type;
	attr->config = sampling->config;
	attr->config1 = sampling->config1;
	attr->config2 = sampling->config2;
	attr->precise_ip = sampling->precision;
	attr->freq = sampling->frequency_hz > 0;
	if (attr->freq)
		attr->sample_freq = MIN(sampling->frequency_hz, max_frequency_hz());
	else
		attr->sample_period = sampling->period;
	attr->exclude_user = sampling->exclude_user;
	attr->exclude_kernel = sampling->exclude_kernel;
	attr->exclude_host = sampling->exclude_host;
	attr->exclude_guest = sampling->exclude_guest;
	attr->exclude_idle = sampling->exclude_idle;
	attr->context_switch = attr->task = sampling->switches;
	attr->sample_type |= sampling->address ? PERF_SAMPLE_ADDR : 0;
	attr->sample_type |= sampling->memory ? RECORD_MEMORY : 0;
	if (sampling->counters) {
		attr->read_format = COUNTERS_READ_FORMAT;
		attr->sample_type |= sampling->counters->led ? PERF_SAMPLE_READ : 0;
	}
	side_band_select(sampling->side_band, attr);
	if (sampling->type == PERF_TYPE_BREAKPOINT) {
		attr->bp_type = sampling->breakpoint.type;
		attr->bp_addr = sampling->breakpoint.address;
		attr->bp_len = sampling->breakpoint.len;
		attr->remove_on_exec = sampling->breakpoint.until_exec;
	}
	if (sampling->type == PERF_TYPE_SOFTWARE && sampling->config == PERF_COUNT_SW_BPF_OUTPUT)
		attr->sample_type |= PERF_SAMPLE_RAW;
}

int sampling_try(const struct sampling *sampling)
{
	struct perf_event_attr attr;

	ring_init_attr(&attr, false);
	sampling_select(sampling, &attr);
	return libperf_try(&attr);
}

bool sampling_can_inherit_counts(void)
{
	struct perf_event_attr attr;

	ring_init_attr(&attr, false);
	attr.inherit = attr.exclude_kernel = true;
	attr.sample_type |= PERF_SAMPLE_READ;
	return libperf_try(&attr) != -EINVAL;
}

int sampling_check_period(u64 period_ns, struct error *err)
{
	/* The kernel counts samples by the jiffy, so it throttles some way below its limit. */
	u64 shortest_ns = MAX(2 * NSEC_PER_SEC / max_frequency_hz(), 1);

	if (period_ns >= shortest_ns)
		return 0;
	return error_usage(err,
			   "with a --period of %" PRIu64 "ns the kernel would drop ticks; "
			   "give at least %" PRIu64
			   "us, or raise kernel.perf_event_max_sample_rate",
			   period_ns, howmany(shortest_ns, NSEC_PER_USEC));
}

int sampling_set_modes(struct sampling *sampling, const struct sampling_options *options,
		       struct error *err)
{
	if (options->exclude_user && options->exclude_kernel)
		return error_usage(err,
				   "--exclude-user and --exclude-kernel leave nothing; drop one");
	if (options->exclude_host && options->exclude_guest)
		return error_usage(err,
				   "--exclude-host and --exclude-guest leave nothing; drop one");
	sampling->exclude_user = options->exclude_user;
	sampling->exclude_kernel = options->exclude_kernel;
	sampling->exclude_host = options->exclude_host;
	sampling->exclude_guest = options->exclude_guest;
	return 0;
}

/*
 * Asked for a frequency, the kernel would shorten the period until even a thread that mostly sleeps,
 * or an idle CPU, gave that many samples a second.
 */
static u64 cycles_per_tick(u64 frequency_hz)
{
	s64 khz = file_read_number("/sys/devices/system/cpu/cpu0/cpufreq", "cpuinfo_max_freq");

	return (khz > 0 ? khz : USUAL_CPU_KHZ) * 1000 / frequency_hz;
}

static int choose_counter(struct sampling *sampling, bool cycles)
{
	struct sampling by_cycles = *sampling;

	by_cycles.type = PERF_TYPE_HARDWARE;
	by_cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	by_cycles.period = cycles ? cycles_per_tick(sampling->frequency_hz) : 0;
	by_cycles.frequency_hz = 0;
	by_cycles.exclude_idle = false;
	if (cycles && sampling_try(&by_cycles) == 0) {
		*sampling = by_cycles;
		return 0;
	}
	sampling->type = PERF_TYPE_SOFTWARE;
	sampling->config = PERF_COUNT_SW_CPU_CLOCK;
	sampling->exclude_idle = true;
	return sampling_try(sampling);
}

int sampling_init_ticks(struct sampling *sampling, const struct sampling_options *options,
			struct error *err)
{
	bool cycles = options->cycles || options->prefers_cycles || options->exclude_host ||
		      options->exclude_guest || options->filter.irqs_disabled >= 0;
	int r;

	*sampling = (struct sampling){ .frequency_hz = options->frequency_hz };
	if (sampling->frequency_hz > max_frequency_hz())
		return error_system(err, -EINVAL,
				    "-F %" PRIu64
				    " is above kernel.perf_event_max_sample_rate, which is "
				    "%" PRIu64 "; lower -F, or raise that with sysctl",
				    sampling->frequency_hz, max_frequency_hz());
	r = sampling_set_modes(sampling, options, err);
	if (r < 0)
		return r;

	r = choose_counter(sampling, cycles);
	if ((r == -EACCES || r == -EPERM) && !sampling->exclude_user) {
		sampling->exclude_kernel = true;
		r = choose_counter(sampling, cycles);
	}
	if (r < 0)
		return event_open_error(
			&(struct event){ .kind = EVENT_SAMPLED, .source = "cpu-clock" }, r, err);
	if (sampling->type == PERF_TYPE_SOFTWARE && options->cycles)
		return error_system(err, -EOPNOTSUPP,
				    "--cycles needs a hardware cycle counter, and this machine has "
				    "none; leave it out to sample time");
	/* The kernel would take the option, and sample the host all the same. */
	if (sampling->type == PERF_TYPE_SOFTWARE && sampling->exclude_host)
		return error_system(
			err, -EOPNOTSUPP,
			"--exclude-host needs a hardware cycle counter, and this machine has "
			"none; sample inside the guest instead");
	r = sample_filter_open(&options->filter, &sampling->filter, err);
	if (sampling->filter)
		sampling->chain_map = sample_filter_chain_map(sampling->filter);
	return r;
}

const char *sampling_counter_name(const struct sampling *sampling)
{
	static const char *const software[] = {
		[PERF_COUNT_SW_CPU_CLOCK] = "cpu-clock",
		[PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
		[PERF_COUNT_SW_PAGE_FAULTS] = "page-faults",
		[PERF_COUNT_SW_CONTEXT_SWITCHES] = "context-switches",
	};

	if (sampling->counter)
		return sampling->counter;
	if (sampling->type == PERF_TYPE_HARDWARE && sampling->config == PERF_COUNT_HW_CPU_CYCLES)
		return "cpu-cycles";
	return sampling->type == PERF_TYPE_SOFTWARE && sampling->config < ARRAY_SIZE(software) ?
		       software[sampling->config] :
		       NULL;
}

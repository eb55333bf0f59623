// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the stamps, and follows a guest's kvmclock as KVM updates it. */
#include "core/stamps.h"

#include <ctype.h>
#include <event-parse.h>
#include <glob.h>
#include <sys/pidfd.h>

#include <kscope/files.h>
#include "stream/guest.h"
#include "perf/libperf.h"
#include "event/event.h"

#define KVM_DEBUGFS "/sys/kernel/debug/kvm"
#define RING_PAGES 16

struct kvmclock {
	struct context *context;
	char *directory; /* vCPU 0's, in debugfs */
	event_vec events;
	event_field_ref tsc, time, multiplier, shift;
	struct perf_event_attr attr;
	struct ring ring;
	struct watch updates, exit;
	struct timer deadline;
};

/* @missing stands in for a file that is not there. The offset is printed with a sign. */
static u64 read_setting(const struct kvmclock *guest, const char *name, u64 missing)
{
	__autofree char *line = file_read_line(guest->directory, name);

	return line ? strtoull(line, NULL, 10) : missing;
}

/* KVM follows each change of a vCPU's offset or ratio with an update of its clock. */
static void take_update(struct kvmclock *guest, const struct sample *update)
{
	struct event_clock *clock = &guest->context->clock;
	struct clock_scale *tsc = &clock->scales[SCALE_GUEST_TSC];
	u64 multiplier = sample_number(update, guest->multiplier);
	s8 shift = (s8)sample_number(update, guest->shift);

	if (!multiplier || abs(shift) >= 32)
		return;
	tsc->to = read_setting(guest, "tsc-offset", tsc->to);
	tsc->multiplier = read_setting(guest, "tsc-scaling-ratio", tsc->multiplier) ?: 1;
	clock->scales[SCALE_KVMCLOCK] = (struct clock_scale){
		.from = sample_number(update, guest->tsc),
		.to = sample_number(update, guest->time),
		.multiplier = multiplier,
		.divisor = UINT64_C(1) << (32 - shift),
	};
	clock->nr_scales = NR_SCALES;
	clock->version++;
}

static void updates_ready(struct watch *watch)
{
	struct kvmclock *guest = container_of(watch, struct kvmclock, updates);
	struct ring *ring = &guest->ring;

	/* What happened before the update is stamped without it. */
	context_drain(guest->context);
	for (ring_refresh(ring); ring_peek(ring); ring_advance(ring)) {
		struct sample update = {};
		struct sample_chain chain;

		if (ring->record->type != PERF_RECORD_SAMPLE)
			continue;
		record_decode((const void *)ring->record, &guest->attr, &update, &chain);
		take_update(guest, &update);
	}
	ring_release(ring);
	/* The ring of a thread that has exited always polls as ready. */
	if (!is_directory(guest->directory))
		context_stop(guest->context, "exited");
}

static void guest_exited(struct watch *watch)
{
	context_stop(container_of(watch, struct kvmclock, exit)->context, "exited");
}

static void waited_too_long(struct timer *timer, u64 periods)
{
	context_stop(container_of(timer, struct kvmclock, deadline)->context, "duration");
}

static int find_directory(struct kvmclock *guest, pid_t pid, struct error *err)
{
	__autofree char *pattern = xasprintf(KVM_DEBUGFS "/%d-*/vcpu0", pid);
	__cleanup(globfree) glob_t found = {};
	u64 fraction_bits;

	if (glob(pattern, 0, NULL, &found) != 0)
		return error_system(err, -ENOENT, "there is no %s; mount debugfs, and run as root",
				    pattern);
	guest->directory = xstrdup(found.gl_pathv[0]);
	if (read_setting(guest, "tsc-offset", 0) != read_setting(guest, "tsc-offset", 1))
		return error_system(err, -EACCES,
				    "cannot read %s/tsc-offset; is the kernel locked down?",
				    guest->directory);
	/* A processor that cannot scale the TSC has neither this file nor the ratio. */
	fraction_bits = read_setting(guest, "tsc-scaling-ratio-frac-bits", 0) % 64;
	guest->context->clock.scales[SCALE_GUEST_TSC] =
		(struct clock_scale){ .multiplier = UINT64_C(1) << fraction_bits,
				      .divisor = UINT64_C(1) << fraction_bits };
	return 0;
}

static int watch_guest(struct kvmclock *guest, struct thread vcpu, struct error *err)
{
	struct context *context = guest->context;
	struct perf_event_attr *attr = &guest->attr;
	struct ring *ring = &guest->ring;
	int r = watch_adopt(&guest->exit, &context->loop, pidfd_open(vcpu.pid, 0), guest_exited);

	ring_init_attr(attr, false);
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = guest->tsc->event->id;
	attr->sample_type |= PERF_SAMPLE_RAW;
	attr->sample_period = attr->wakeup_events = 1;
	attr->disabled = false;
	ring->owner = perf_evsel__new(attr);
	r = r ?: libperf_open(ring->owner, NULL, vcpu.tid, 0);
	r = r ?: ring_map(ring, libperf_fd(ring->owner, 0), (size_t)RING_PAGES * getpagesize());
	r = r ?: watch_add(&guest->updates, &context->loop, ring->fd, EPOLLIN, updates_ready);
	if (r < 0)
		return event_open_error(guest->events.at[0], r, err);
	return 0;
}

static int open_guest(struct kvmclock *guest, const char *domain, struct error *err)
{
	struct event_parser parser = { guest->context->machine };
	__autovec vcpu_vec vcpus = {};
	struct thread vcpu;
	int r = guest_find_threads(domain, &vcpus, err);

	if (r < 0)
		return r;
	vcpu = (struct thread){ (pid_t)proc_status(vcpus.at[0].tid, "Tgid"), vcpus.at[0].tid };
	if (vcpu.pid < 0)
		return error_system(err, -ESRCH, "its thread %d is not on this machine", vcpu.tid);
	r = find_directory(guest, vcpu.pid, err);
	r = r ?: events_parse(&parser, "kvm:kvm_pvclock_update", 0, &guest->events, err);
	r = r	  ?:
		    event_find_fields(guest->events.at[0], err, "tsc_timestamp", &guest->tsc,
				      "system_time", &guest->time, "tsc_to_system_mul",
				      &guest->multiplier, "tsc_shift", &guest->shift, NULL);
	return r ?: watch_guest(guest, vcpu, err);
}

static int await_update(struct kvmclock *guest, const struct common_options *options,
			struct error *err)
{
	struct context *context = guest->context;
	int r = timer_open(&guest->deadline, &context->loop, waited_too_long, err);

	if (r < 0)
		return r;
	timer_start(&guest->deadline, options->duration_ns);
	output_warn(context->output, "waiting for KVM to update the clock of %s",
		    options->kvmclock);
	while (!context->stop && context->clock.nr_scales < NR_SCALES) {
		output_flush(context->output);
		loop_step(&context->loop);
	}
	timer_close(&guest->deadline);
	if (context->clock.nr_scales < NR_SCALES)
		return error_system(err, -ETIMEDOUT,
				    "the run ended before KVM updated the guest's clock; "
				    "virsh suspend and virsh resume make it do so");
	output_notice(context->output, "the guest's clock is known");
	return 0;
}

int stamps_open(struct context *context, const struct common_options *options,
		struct kvmclock **guest, struct error *err)
{
	const char *option = options->tsc ? "--tsc" : options->kvmclock ? "--kvmclock" : NULL;
	struct event_clock *clock = &context->clock;
	int r;

	if (option && options->monotonic) {
		output_warn(context->output, "%s is ignored with --monotonic", option);
		option = NULL;
	}
	if (option && (clock->monotonic || !perf_clock_to_tsc(&clock->scales[SCALE_TSC]))) {
		output_gap(context->output,
			   "%s and any --clock-offset are ignored: the kernel does not relate its "
			   "clock to a stable TSC here",
			   option);
		return 0;
	}
	clock->stamp_offset = options->clock_offset;
	clock->nr_scales = option ? SCALE_TSC + 1 : 0;
	if (option && options->tsc && options->kvmclock)
		output_warn(context->output, "--kvmclock is ignored with --tsc");
	if (!option || options->tsc)
		return 0;

	*guest = NEW(struct kvmclock);
	(*guest)->context = context;
	r = open_guest(*guest, options->kvmclock, err) ?: await_update(*guest, options, err);
	if (r < 0)
		error_prefix(err, "--kvmclock %s", options->kvmclock);
	return r;
}

void kvmclock_free(struct kvmclock *guest)
{
	if (!guest)
		return;
	watch_remove(&guest->exit);
	watch_remove(&guest->updates);
	ring_close(&guest->ring);
	events_free(&guest->events);
	free(guest->directory);
	free(guest);
}

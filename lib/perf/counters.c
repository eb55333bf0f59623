// SPDX-License-Identifier: GPL-2.0-only
#include "perf/counters.h"

#include <sys/ioctl.h>

#include <kscope/sampling.h>
#include "perf/closer.h"
#include "perf/libperf.h"
#include "probe/probe_guard.h"
#include "perf/sampling.h"
#include "event/event.h"

#define READ_TRIES 1000
#define READ_RETRY_US 100

struct member {
	const struct counter *counter; /* NULL for the anchor */
	int fd;
	u32 type;
	u64 config;
	bool leads; /* those that follow it, up to the next that does */
	struct count last;
};

struct counter_set {
	struct counters *counters;
	const struct perf_event_attr *anchor_attr;
	int cpu, instance;
	bool on_thread;
	VEC(struct member) members; /* the anchor is the first */
	int leader_fd;		    /* of the group that the next member may join, or -1 */
	int refusal;		    /* why a counter was left out */
	u64 lost;
};

DEFINE_CLEANUP(struct counter_set *, counter_set_free)

struct counters *counters_new(struct machine *machine, unsigned int nr_columns)
{
	struct counters *counters = NEW(struct counters);

	counters->machine = machine;
	counters->nr_columns = nr_columns;
	counters->on_cpus = xcalloc(nr_columns, sizeof(struct count));
	hash_init(&counters->rows, sizeof(int), nr_columns * sizeof(struct count));
	return counters;
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	vec_for_each(counter, &counters->all)
		perf_cpu_map__put(counter->cpus);
	vec_free(&counters->all);
	vec_free(&counters->sets);
	hash_free(&counters->rows);
	free(counters->on_cpus);
	free(counters);
}

void counters_add(struct counters *counters, struct counter counter)
{
	counter.cpus = perf_cpu_map__get(counter.event ? counter.event->cpus : counter.cpus);
	vec_push(&counters->all, counter);
}

static bool counts_on(const struct counter *counter, int cpu)
{
	return !counter->cpus || cpus_have(counter->cpus, cpu);
}

/* The probes of a file that is overwritten leave their group. */
static bool has_left(const struct counter *counter)
{
	return counter && probe_group_removed(probe_group_of(counter->event));
}

static bool is_hardware(const struct counter *counter)
{
	return !counter->event && counter->encoding.type != PERF_TYPE_SOFTWARE &&
	       counter->encoding.type != PERF_TYPE_TRACEPOINT;
}

static int select_counter(const struct counter_set *set, const struct counter *counter,
			  struct perf_event_attr *attr, struct error *err)
{
	struct sampling sampling = set->counters->modes;

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.read_format = COUNTERS_READ_FORMAT,
		.inherit = set->anchor_attr->inherit,
		/* The kernel wants one clock in a group. */
		.use_clockid = set->anchor_attr->use_clockid,
		.clockid = set->anchor_attr->clockid,
	};
	if (counter->event)
		return event_select(counter->event, set->counters->machine, attr, err);
	sampling_set_encoding(&sampling, &counter->encoding);
	sampling_select(&sampling, attr);
	return 0;
}

/* A leader is held back until its group is whole. Returns the descriptor. */
static int open_member(struct counter_set *set, const struct subject *subject,
		       const struct counter *counter, struct perf_event_attr *attr, int leader_fd)
{
	int fd;

	attr->disabled = leader_fd < 0;
	attr->enable_on_exec = leader_fd < 0 && set->anchor_attr->enable_on_exec;
	fd = libperf_open_one(attr, subject_pid(subject), set->cpu, leader_fd,
			      subject_flags(subject));
	if (fd < 0)
		return fd;
	vec_push(&set->members, { counter, fd, attr->type, attr->config, leader_fd < 0 });
	set->leader_fd = leader_fd < 0 ? fd : leader_fd;
	return fd;
}

static int add_member(struct counter_set *set, const struct subject *subject,
		      const struct counter *counter, struct error *err)
{
	struct event *event = counter->event;
	struct perf_event_attr attr;
	int fd, r = select_counter(set, counter, &attr, err);

	if (r < 0 || has_left(counter))
		return r;
	fd = open_member(set, subject, counter, &attr, set->leader_fd);
	if (fd < 0 && set->leader_fd >= 0 && !set->counters->led)
		fd = open_member(set, subject, counter, &attr, -1);
	if (!event && !set->counters->led &&
	    (fd == -ENOENT || fd == -EINVAL || fd == -EOPNOTSUPP)) {
		set->refusal = fd;
		return 0;
	}
	if (fd < 0)
		return event_open_error(event, fd, err);
	r = event && event->filter_text ? event_require_kernel_filter(event, fd, err) : 0;
	probe_group_add(probe_group_of(event), fd, &attr);
	return r;
}

/* The anchor is for its evlist to enable and disable. */
static void control_groups(struct counter_set *set, unsigned long request)
{
	vec_for_each(member, &set->members)
		if (member->leads && member->counter)
			ioctl(member->fd, request, 0);
}

int counter_set_open(const struct subject *subject, const struct descriptor *anchor,
		     struct counter_set **result, struct error *err)
{
	struct counters *counters = anchor->channel->event->sampling.counters;
	__cleanup(counter_set_freep) struct counter_set *set = NEW(struct counter_set);
	int anchor_fd = libperf_fd(anchor->evsel, anchor->cpu_index);

	*set = (struct counter_set){
		.counters = counters,
		.anchor_attr = &anchor->channel->attr,
		.cpu = anchor->cpu,
		.instance = counters->by_thread ? subject->thread.tid : anchor->cpu,
		.on_thread = subject->thread.tid,
		.leader_fd = counters->led ? anchor_fd : -1,
	};
	vec_push(&counters->sets, set);
	vec_push(&set->members, { .fd = anchor_fd, .leads = true });
	vec_for_each(counter, &counters->all) {
		int r = counts_on(counter, set->cpu) ? add_member(set, subject, counter, err) : 0;

		if (r < 0)
			return r;
	}
	if (set->refusal && set->members.len == 1)
		return error_system(err, set->refusal,
				    "CPU %d supports none of these counters (%s); choose others "
				    "with -C, or look for the reason in dmesg",
				    set->cpu, strerror(-set->refusal));
	if (!set->anchor_attr->enable_on_exec)
		control_groups(set, PERF_EVENT_IOC_ENABLE);
	*result = TAKE(set);
	return 0;
}

int counter_set_fd(const struct counter_set *set, unsigned int column)
{
	vec_for_each(member, &set->members)
		if (member->counter && member->counter->column == column)
			return member->fd;
	return -1;
}

void counter_set_disable(struct counter_set *set)
{
	control_groups(set, PERF_EVENT_IOC_DISABLE);
}

static void close_member(struct closer *closer, const struct member *member)
{
	const struct perf_event_attr attr = { .type = member->type, .config = member->config };
	const struct event *event = member->counter->event;

	probe_group_forget(probe_group_of(event), member->fd, member->type != PERF_TYPE_TRACEPOINT);
	if (event || member->type == PERF_TYPE_TRACEPOINT)
		closer_close_event(closer, member->fd, &attr, event && event_is_uprobe(event));
	else
		close(member->fd);
}

void counter_set_free(struct counter_set *set)
{
	vec_for_each(each, &set->counters->sets) {
		if (*each == set) {
			vec_swap_remove(&set->counters->sets, each);
			break;
		}
	}
	vec_for_each(member, &set->members)
		if (member->counter)
			close_member(set->counters->machine->closer, member);
	vec_free(&set->members);
	free(set);
}

/* The kernel refuses while a task that inherited the group is taking its copy apart. */
static bool read_group(int fd, void *reading, size_t size)
{
	for (int try = 0; try < READ_TRIES; try++) {
		ssize_t len = read(fd, reading, size);

		if (len >= 0 || errno != ECHILD)
			return len > 0;
		usleep(READ_RETRY_US);
	}
	return false;
}

static void book(struct counter_set *set, struct member *member, struct count now)
{
	struct counters *counters = set->counters;
	struct count *row = counters->fill_rows ? counters->on_cpus :
						  hash_insert(&counters->rows, &set->instance);
	struct count *count = &row[member->counter->column];

	/*
	 * A thread's event is enabled wherever the thread runs, but can count on one CPU only.
	 * The anchor never takes turns, so it has run for as long as the thread was here.
	 */
	if (set->on_thread)
		now.enabled_ns = is_hardware(member->counter) ? set->members.at[0].last.running_ns :
								now.running_ns;
	count->supported = true;
	count->value += now.value - member->last.value;
	count->enabled_ns += now.enabled_ns - member->last.enabled_ns;
	count->running_ns += now.running_ns - member->last.running_ns;
	member->last = now;
}

static void book_group(struct counter_set *set, struct member *leader,
		       const struct group_reading *group)
{
	struct member *present[1 + COUNTERS_MAX], *member = leader;
	size_t nr_present = 0;

	do {
		if (!has_left(member->counter))
			present[nr_present++] = member;
	} while (++member <= vec_last(&set->members) && !member->leads);

	for (size_t i = 0; nr_present == group->nr_members && i < nr_present; i++) {
		struct count now = { group->members[i].value, group->enabled_ns,
				     group->running_ns };

		if (present[i]->counter) {
			book(set, present[i], now);
		} else {
			present[i]->last = now;
			set->lost = group->members[i].lost;
		}
	}
}

u64 counter_set_read(struct counter_set *set)
{
	union {
		struct group_reading group;
		u64 room[3 + 2 * (1 + COUNTERS_MAX)];
	} buffer;

	vec_for_each(leader, &set->members)
		if (leader->leads && read_group(leader->fd, &buffer, sizeof(buffer)))
			book_group(set, leader, &buffer.group);
	return set->lost;
}

void counters_read(struct counters *counters)
{
	vec_for_each(set, &counters->sets)
		counter_set_read(*set);
	if (counters->fill_rows)
		counters->fill_rows(counters->filler);
	memset(counters->on_cpus, 0, counters->nr_columns * sizeof(struct count));
}

void counters_decode(const struct counters *counters, int cpu, const struct group_reading *reading,
		     u64 *totals)
{
	size_t next = 1;

	memset(totals, 0, counters->nr_columns * sizeof(*totals));
	vec_for_each(counter, &counters->all)
		if (counts_on(counter, cpu) && !has_left(counter) && next++ < reading->nr_members)
			totals[counter->column] += reading->members[next - 1].value;
	if (next != reading->nr_members)
		memset(totals, 0, counters->nr_columns * sizeof(*totals));
}

double count_coverage(const struct count *count)
{
	if (count->running_ns >= count->enabled_ns)
		return 1;
	return (double)count->running_ns / count->enabled_ns;
}

u64 count_estimate(const struct count *count)
{
	if (!count->running_ns || count->running_ns >= count->enabled_ns)
		return count->value;
	return (unsigned __int128)count->value * count->enabled_ns / count->running_ns;
}

u64 counters_leader_total(const struct group_reading *reading)
{
	return reading->members[0].value;
}

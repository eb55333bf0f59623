// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's records other than samples: tasks, mappings, switches and losses. */
#include "source/perf_data/perf_data.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "symbol/offline.h"
#include "target/facts.h"

#define BUILD_ID_BYTES 20
#define MISC_BUILD_ID_SIZE (1 << 15)
#define MISC_DROPPED_BY_FILTER (1 << 15)
#define RECORD_CALLCHAIN_DEFERRED 22
#define TID_MAX (1 << 22) /* the kernel's limit */

#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | TRAILER_AFTER_ID | \
	 PERF_SAMPLE_IDENTIFIER)

/* The last words of @body, one for each of @fields. */
static struct bytes tail_of(struct bytes body, u64 fields)
{
	bytes_take(&body, bytes_left(&body) - __builtin_popcountll(fields) * sizeof(u64));
	return body;
}

static u32 find_descriptor(struct perf_data *file, struct bytes body)
{
	const struct perf_event_attr *attr = &file->events.at[0].attr;
	u64 type = attr->sample_id_all ? attr->sample_type : 0;
	struct bytes id = tail_of(body, type & PERF_SAMPLE_IDENTIFIER ?:
						type & (PERF_SAMPLE_ID | TRAILER_AFTER_ID));

	return type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) ?
		       perf_events_find(file, bytes_u64(&id)) :
		       0;
}

static struct thread take_thread(struct bytes *body)
{
	pid_t pid = (pid_t)bytes_u32(body);

	return (struct thread){ pid, (pid_t)bytes_u32(body) };
}

static struct origin read_trailer(const struct perf_data *file, struct bytes body, u32 descriptor)
{
	const struct perf_event_attr *attr = &event_of(file, descriptor)->attr;
	u64 type = attr->sample_id_all ? attr->sample_type & TRAILER : 0;
	struct origin origin = { { -1, -1 }, .cpu = file->descriptors.at[descriptor].cpu };
	struct bytes tail = tail_of(body, type);

	if (type & PERF_SAMPLE_TID)
		origin.task = take_thread(&tail);
	if (type & PERF_SAMPLE_TIME)
		origin.time_ns = bytes_u64(&tail);
	bytes_take_array(&tail,
			 __builtin_popcountll(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
			 sizeof(u64));
	if (type & PERF_SAMPLE_CPU)
		origin.cpu = (int)bytes_u32(&tail);
	if ((u32)origin.cpu >= PERF_DATA_CPUS_MAX)
		origin.cpu = -1;
	return origin;
}

static int check(const struct record *record, struct error *err)
{
	return record->body.overran ?
		       input_damaged(err, "a record of type %u is too short", record->type) :
		       0;
}

static void change(struct perf_data *file, const struct task_change *change)
{
	if (change->task.tid > 0 && change->task.tid <= TID_MAX)
		file->input->sink.change(file->input->sink.arg, change);
}

static void take_present(struct perf_data *file, struct bytes *body)
{
	struct thread task = take_thread(body);

	change(file,
	       &(struct task_change){ CHANGE_PRESENT, .task = task, .name = bytes_text(body) });
	if (file->present.len < TID_MAX)
		vec_push(&file->present, task);
}

static void take_cgroup(struct perf_data *file, struct bytes *body)
{
	u64 id = bytes_u64(body);
	const char *path = bytes_text(body);

	facts_put(file->input->machine->facts,
		  &(struct answer){ "cgroup", id, true, path, strlen(path) });
}

/* Before sample_id_all, only some records had a time. */
static u64 guess_time(const struct perf_data *file, struct record record)
{
	if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT)
		return file->newest_ns ? TIME_OF_NEXT : 0;
	bytes_take(&record.body, 4 * sizeof(u32));
	return MIN(bytes_u64(&record.body), TIME_OF_NEXT - 1);
}

int perf_tasks_peek(struct perf_data *file, struct record *record, struct queued *queued,
		    struct error *err)
{
	queued->tag = find_descriptor(file, record->body);
	queued->time_ns = event_of(file, queued->tag)->attr.sample_id_all ?
				  MIN(read_trailer(file, record->body, queued->tag).time_ns,
				      TIME_OF_NEXT - 1) :
				  guess_time(file, *record);
	switch (record->type) {
	case PERF_RECORD_COMM:
		if (!file->first_pid)
			file->first_pid = take_thread(&(struct bytes[]){ record->body }[0]).pid;
		if (queued->time_ns || file->opened || file->has_untimed ||
		    record->misc & PERF_RECORD_MISC_COMM_EXEC)
			return 1;
		take_present(file, &record->body);
		return check(record, err);
	case PERF_RECORD_CGROUP:
		take_cgroup(file, &record->body);
		return check(record, err);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) && !is_guest(record->misc);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_THROTTLE:
		return 1;
	case RECORD_CALLCHAIN_DEFERRED:
		perf_data_gap(
			file,
			"has deferred user stacks, which are skipped; record with --call-graph fp");
		return 0;
	default:
		return 0;
	}
}

static void take_identity(struct record *record, struct mmap_event *event)
{
	struct bytes identity = bytes_part(&record->body, 3 * sizeof(u64));
	u32 major;

	/* The protection and the flags. */
	bytes_take(&record->body, 2 * sizeof(u32));
	if (identity.overran)
		return;
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		event->build_id_len = MIN((u8)identity.at[0], BUILD_ID_BYTES);
		event->build_id = (const u8 *)identity.at + sizeof(u32);
		return;
	}
	major = bytes_u32(&identity);
	event->device = makedev(major, bytes_u32(&identity));
	event->inode = bytes_u64(&identity);
	event->inode_generation = bytes_u64(&identity);
}

static void take_mmap(struct perf_data *file, struct record *record)
{
	struct spaces *spaces = file->input->machine->spaces;
	struct mmap_event event = { .pid = take_thread(&record->body).pid };
	u16 mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	event.start = bytes_u64(&record->body);
	event.size = bytes_u64(&record->body);
	event.file_offset = bytes_u64(&record->body);
	if (record->type == PERF_RECORD_MMAP2)
		take_identity(record, &event);
	event.path = bytes_text(&record->body);
	if (!spaces || record->body.overran)
		return;
	if (mode == PERF_RECORD_MISC_KERNEL || event.pid == -1)
		offline_map_kernel(spaces, &event);
	else if (file->wants_mappings && event.start + event.size > event.start)
		file->input->sink.mmap(file->input->sink.arg, &event);
}

static void take_kernel_symbol(struct perf_data *file, struct bytes *body)
{
	u64 start = bytes_u64(body);
	u32 size = bytes_u32(body);
	bool is_bpf = bytes_u16(body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
	bool unloads = bytes_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = bytes_text(body);

	if (file->input->machine->spaces)
		offline_set_kernel_symbol(file->input->machine->spaces, start, size,
					  unloads ? NULL : name, is_bpf);
}

static void take_switch(struct perf_data *file, enum sample_kind kind, const struct origin *origin)
{
	struct sample sample = { .kind = kind,
				 .time_ns = file->now_ns,
				 .unpinned = origin->cpu < 0 };

	sample.cpu =
		sample.unpinned ? perf_cpu_map__cpu(file->input->target.cpus, 0).cpu : origin->cpu;
	sample.pid = origin->task.pid;
	sample.tid = origin->task.tid;
	if (file->switches && sample.tid >= 0)
		file->input->sink.sample(file->input->sink.arg, file->switches, &sample);
}

static void take_task(struct perf_data *file, struct record *record, struct origin origin)
{
	struct thread pids = take_thread(&record->body), tids = take_thread(&record->body);
	struct task_change task = {
		.kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT,
		.time_ns = file->now_ns,
		.task = { pids.pid, tids.pid },
		.parent = { pids.tid, tids.tid },
	};

	/* perf makes up a fork, with no time, for each task that it finds. */
	if (!bytes_u64(&record->body))
		return;
	origin.task = task.task;
	if (task.kind == CHANGE_EXIT)
		take_switch(file, SAMPLE_EXIT, &origin);
	change(file, &task);
}

static void take_comm(struct perf_data *file, struct record *record)
{
	struct thread task = take_thread(&record->body);

	change(file,
	       &(struct task_change){ record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC :
										  CHANGE_RENAME,
				      file->now_ns, task, .name = bytes_text(&record->body) });
}

static void take_loss(struct perf_data *file, u64 count, int cpu)
{
	struct loss loss = { cpu < 0 ? INPUT_ANY_CPU : cpu,
			     MAX(cpu < 0 ? 0 : file->cpu_ns[cpu], file->input->start_ns),
			     file->now_ns };

	for (u32 i = 0; cpu < 0 && i < file->nr_cpus; i++)
		loss.from_ns = MAX(loss.from_ns, file->cpu_ns[i]);
	file->lost += count;
	file->input->sink.loss(file->input->sink.arg, 0, &loss, count);
}

/* With a time, the hardware dropped them. Without, perf adds up what the rings had no room for. */
static void take_lost_samples(struct perf_data *file, struct record *record, bool is_timed)
{
	u64 count = bytes_u64(&record->body);

	if (record->misc & MISC_DROPPED_BY_FILTER)
		return;
	if (is_timed)
		file->input->sink.loss(file->input->sink.arg, 0, NULL, count);
	else
		file->lost_in_all += count;
}

int perf_tasks_deliver(struct perf_data *file, struct record *record, const struct queued *queued,
		       struct error *err)
{
	struct origin origin = read_trailer(file, record->body, queued->tag);

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(file, record);
		break;
	case PERF_RECORD_COMM:
		take_comm(file, record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task(file, record, origin);
		break;
	case PERF_RECORD_KSYMBOL:
		take_kernel_symbol(file, &record->body);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(file,
			    record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SAMPLE_SWITCH_OUT :
									 SAMPLE_SWITCH_IN,
			    &origin);
		break;
	case PERF_RECORD_LOST:
		bytes_u64(&record->body);
		take_loss(file, bytes_u64(&record->body), origin.cpu);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		take_lost_samples(file, record, queued->time_ns);
		break;
	case PERF_RECORD_THROTTLE:
		perf_data_gap(
			file,
			"lacks the samples of the times when the kernel throttled its events; "
			"record at a lower rate, or raise kernel.perf_event_max_sample_rate");
		break;
	}
	return check(record, err);
}

void perf_tasks_pass_build_ids(struct perf_data *file)
{
	struct spaces *spaces = file->input->machine->spaces;
	struct bytes all;

	if (!spaces || !file->build_ids.len)
		return;
	all = (struct bytes){ file->build_ids.buf, file->build_ids.buf + file->build_ids.len,
			      file->swapped };
	while (bytes_left(&all) && !all.overran) {
		struct bytes header = bytes_part(&all, sizeof(struct perf_event_header)), entry;
		const u8 *id;
		u16 misc;

		bytes_u32(&header);
		misc = bytes_u16(&header);
		entry = bytes_part(&all, bytes_u16(&header) - sizeof(struct perf_event_header));
		bytes_u32(&entry);
		id = (const u8 *)bytes_take(&entry, BUILD_ID_BYTES + sizeof(u32));
		if (id && !is_guest(misc))
			offline_add_build_id(spaces, bytes_text(&entry), id,
					     misc & MISC_BUILD_ID_SIZE ?
						     MIN(id[BUILD_ID_BYTES], BUILD_ID_BYTES) :
						     BUILD_ID_BYTES);
	}
	file->build_ids.len = 0;
}

int perf_tasks_go_offline(struct perf_data *file, struct error *err)
{
	const struct input *input = file->input;
	struct offline_options options = {
		.symfs = input->symfs,
		.hostname = about_find(&input->stored.about, "host"),
		.release = about_find(&input->stored.about, "kernel"),
		.arch = about_find(&input->stored.about, "machine"),
		.owner = geteuid(),
	};
	struct stat status;
	int r;

	if (input->seekable && fstat(input->fd, &status) == 0) {
		options.owner = status.st_uid;
		options.end_time = status.st_mtime;
		options.start_time = status.st_mtime - (time_t)(file->length_ns / NSEC_PER_SEC) - 1;
	}
	/* A copy of the file has a later time. */
	if (input->clock->to_wall_ns && file->length_ns) {
		options.start_time =
			(time_t)(event_clock_wall(input->clock, input->start_ns) / NSEC_PER_SEC);
		options.end_time =
			options.start_time + (time_t)(file->length_ns / NSEC_PER_SEC) + 1;
	}
	r = spaces_go_offline(input->machine->spaces, &options);
	if (r < 0)
		return error_usage(err, "--symfs %s: %s", input->symfs, strerror(-r));
	perf_tasks_pass_build_ids(file);
	return 0;
}

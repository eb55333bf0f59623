// SPDX-License-Identifier: GPL-2.0-only
/* A trace from start to finish: its stacks, losses and snapshots. */
#include "export/perfetto/perfetto_private.h"

#include <inttypes.h>

struct perfetto *perfetto_new(const struct perfetto_spec *spec)
{
	struct perfetto *perfetto = NEW(struct perfetto);

	perfetto->spec = *spec;
	perfetto->epoch = 1;
	encoders_init(perfetto);
	trace_tasks_init(perfetto);
	hash_init(&perfetto->queue_tracks, sizeof(u64), sizeof(u64));
	if (spec->window.span_ns)
		perfetto->window = window_new(spec->window);
	else
		perfetto->stream = trace_file_new(perfetto, spec->file);
	return perfetto;
}

void perfetto_free(struct perfetto *perfetto)
{
	if (perfetto->window)
		window_free(perfetto->window);
	else
		trace_file_free(perfetto->stream);
	encoders_free(perfetto);
	trace_tasks_free(perfetto);
	vec_for_each(track, &perfetto->tracks)
		free(track->name);
	vec_free(&perfetto->tracks);
	hash_free(&perfetto->queue_tracks);
	writer_free(&perfetto->scratch);
	free(perfetto);
}

void perfetto_add_stack(struct perfetto *perfetto, const struct profile_sample *sample)
{
	u64 time_ns = perfetto_advance(perfetto, sample->time_ns);
	pid_t pid = trace_tasks_see(perfetto, sample->pid, sample->tid);
	struct entry head = { time_ns, .cpu = entry_cpu(sample->cpu), .kind = ENTRY_STACK,
			      .pid = pid, .tid = MAX(sample->tid, 0) };
	struct stack_entry stack = {
		.weight = sample->value ?: sample->count,
		.stack = sample->stack,
		.tick = perfetto->spec.profile.unit == PROFILE_SAMPLED_NS && sample->value,
	};

	if (!sample->off_cpu) {
		writer_bytes(entry_begin(perfetto, &head), &stack, sizeof(stack));
		entry_submit(perfetto);
	} else if (pid) {
		tracks_add_sleep(perfetto, time_ns, task_uuid(pid, sample->tid), sample);
	}
}

void perfetto_add_loss(struct perfetto *perfetto, const struct loss *loss, u64 total)
{
	struct entry head = { perfetto_advance(perfetto, loss->to_ns), .cpu = entry_cpu(loss->cpu),
			      .kind = ENTRY_LOSS };
	u64 count;

	if (head.cpu == PERFETTO_MAX_CPUS)
		return;
	count = total - MIN(total, perfetto->lost[loss->cpu]);
	perfetto->lost[loss->cpu] += count;
	writer_bytes(entry_begin(perfetto, &head), &count, sizeof(count));
	entry_submit(perfetto);
}

bool perfetto_failed(const struct perfetto *perfetto)
{
	return perfetto->spec.file->error;
}

DEFINE_CLEANUP(struct trace_file *, trace_file_free)

int perfetto_snapshot(struct perfetto *perfetto, u64 end_ns, string_vec *written, struct error *err)
{
	__autofree char *path = outfile_next_path(perfetto->spec.file, &perfetto->file_number);
	__cleanup(outfile_freep) struct outfile *file = NULL;
	__cleanup(trace_file_freep) struct trace_file *trace = NULL;
	int ret = outfile_open(path, 0, &file, err);

	if (ret)
		return ret;
	trace = trace_file_new(perfetto, file);
	if (!window_replay(perfetto->window, to_boot_time(perfetto, end_ns), trace))
		perfetto->nr_short_files++;
	return trace_file_commit(trace, written, err);
}

int perfetto_finish(struct perfetto *perfetto, u64 end_ns, string_vec *written, struct error *err)
{
	return perfetto->window ? perfetto_snapshot(perfetto, end_ns, written, err) :
				  trace_file_commit(perfetto->stream, written, err);
}

void perfetto_gaps(const struct perfetto *perfetto, string_vec *gaps)
{
	if (perfetto->nr_short_files)
		vec_push(gaps,
			 xasprintf("%zu MB held less than --last asks for, in %u of the files; "
				   "raise --memory",
				   perfetto->spec.window.max_bytes >> 20,
				   perfetto->nr_short_files));
	if (perfetto->beyond_cpus)
		vec_push(gaps, xasprintf("%" PRIu64 " events were left out of the trace, since "
					 "Perfetto knows only CPUs below %d",
					 perfetto->beyond_cpus, PERFETTO_MAX_CPUS));
	if (perfetto->beyond_queues)
		vec_push(gaps, xasprintf("%" PRIu64 " dispatches were left out of the trace, which "
					 "has tracks for %d sched_ext queues",
					 perfetto->beyond_queues, PERFETTO_MAX_QUEUES));
}

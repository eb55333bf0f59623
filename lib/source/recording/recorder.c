// SPDX-License-Identifier: GPL-2.0-only
#include "source/recording/recorder.h"

#include <inttypes.h>

#include "event/kernel_names.h"
#include "event/machine.h"
#include "report/output.h"
#include "sched/interval_event.h"
#include "source/context.h"
#include "source/recording/backlog.h"
#include "source/recording/frames.h"
#include "source/recording/packer.h"
#include "stack/stack_codec.h"
#include "target/comms.h"
#include "target/facts.h"

/* What SIGKILL can cost. */
#define FLUSH_NS (250 * NSEC_PER_MSEC)
#define PACK_BYTES (128 * 1024)

struct recorder {
	struct context *context;
	struct outfile *file;
	bool started;
	struct packer *packer;
	struct timer flush;
	struct writer about, devices;

	struct writer frames, scratch;
	struct hit_batch hits;
	struct interval_batch intervals; /* one of the two is empty */
	struct stack_encoder *stacks;
	unsigned int nr_events, clock_version;
	u64 nr_samples, nr_written;
	bool unflushed;

	/* For the flight recorder, which has this in place of the packer. */
	struct backlog *backlog;
	VEC(u64) due; /* the ends of the files that it has been asked for */
	unsigned int file_number;

	/* The machine was last asked about these. */
	pid_t tid;
	u64 cgroup;
};

static void add_to_backlog(struct recorder *recorder)
{
	u64 now_ns = event_clock_now(&recorder->context->clock);

	backlog_add(recorder->backlog, &recorder->frames,
		    recorder->nr_samples - recorder->nr_written, now_ns);
	backlog_trim(recorder->backlog, recorder->due.len ? recorder->due.at[0] : now_ns);
	recorder->frames.len = 0;
	recorder->nr_written = recorder->nr_samples;
}

static void write_out(struct recorder *recorder, bool flush)
{
	__autoerror struct error err = {};

	if (recorder->backlog) {
		add_to_backlog(recorder);
		return;
	}
	packer_add(recorder->packer, &recorder->frames, flush ? PACK_FLUSH : PACK_HOLD,
		   &recorder->file->out);
	recorder->frames.len = 0;
	recorder->unflushed = !flush;
	if (!flush && recorder->file->out.len < WRITER_BATCH_BYTES)
		return;
	/* A replay can be run again, so its file may wait until it is whole. */
	(recorder->context->replay ? outfile_flush : outfile_publish)(recorder->file);
	if (outfile_check(recorder->file, &err) < 0 && !recorder->context->failure.text)
		context_fail(recorder->context, &err);
}

static void end_batches(struct recorder *recorder)
{
	hits_end(&recorder->hits, &recorder->frames);
	intervals_end(&recorder->intervals, &recorder->frames);
}

static void frame_added(struct recorder *recorder)
{
	if (recorder->started && recorder->frames.len >= PACK_BYTES)
		write_out(recorder, false);
}

void recorder_add_frame(struct recorder *recorder, enum stream_type type, const void *head,
			size_t head_size, const void *data, size_t data_size)
{
	end_batches(recorder);
	stream_write(&recorder->frames, type, head, head_size, data, data_size);
	frame_added(recorder);
}

static void write_sender(struct recorder *recorder, struct outfile *file)
{
	stream_write_preamble(&file->out, STREAM_RECORDING);
	stream_write(&file->out, STREAM_SENDER, NULL, 0, writer_text(&recorder->about),
		     recorder->about.len + 1);
}

static void flush_file(void *file)
{
	outfile_flush_if_full(file);
}

static int save_backlog(struct recorder *recorder, u64 end_ns, string_vec *written,
			struct error *err)
{
	__autofree char *path = outfile_next_path(recorder->file, &recorder->file_number);
	__cleanup(outfile_freep) struct outfile *file = NULL;
	int r = outfile_open(path, OUTFILE_PRIVATE, &file, err);

	if (r < 0)
		return r;
	write_sender(recorder, file);
	if (!backlog_write(recorder->backlog, end_ns, &file->out, flush_file, file))
		output_gap(recorder->context->output,
			   "some recordings are shorter than --last asks for; raise --memory");
	return outfile_commit(file, written, err);
}

static int save_due(struct recorder *recorder, string_vec *written, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < recorder->due.len; i++)
		r = save_backlog(recorder, recorder->due.at[i], written, err);
	recorder->due.len = 0;
	return r;
}

void recorder_keep_last(struct recorder *recorder, u64 span_ns, size_t max_bytes)
{
	recorder->backlog = backlog_new(span_ns, max_bytes);
}

void recorder_save_last(struct recorder *recorder, u64 end_ns)
{
	vec_push(&recorder->due, end_ns);
}

static void flush_due(struct timer *timer, u64 periods)
{
	struct recorder *recorder = container_of(timer, struct recorder, flush);
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	context_drain(recorder->context);
	end_batches(recorder);
	if ((recorder->frames.len || recorder->unflushed))
		write_out(recorder, true);
	if (save_due(recorder, &written, &err) < 0)
		context_fail(recorder->context, &err);
	output_files(recorder->context->output, &written);
}

static void add_answer(void *arg, const struct answer *answer)
{
	struct recorder *recorder = arg;
	struct stream_fact head = { answer->id, answer->len, answer->lasting,
				    answer->bytes != NULL };
	struct writer *data = &recorder->scratch;

	data->len = 0;
	writer_bytes(data, answer->name, strlen(answer->name) + 1);
	if (answer->bytes)
		writer_bytes(data, answer->bytes, answer->len);
	recorder_add_frame(recorder, STREAM_FACT, &head, sizeof(head), data->buf, data->len);
}

static void add_name(void *arg, pid_t tid, const char *name)
{
	recorder_add_change(arg,
			    &(struct task_change){ CHANGE_NAMED, .task.tid = tid, .name = name });
}

static void add_piece(void *arg, const void *bytes, size_t len)
{
	recorder_add_frame(arg, STREAM_STACKS, &(struct stream_piece){ len },
			   sizeof(struct stream_piece), bytes, len);
}

int recorder_open(struct context *context, const char *path, struct recorder **result,
		  struct error *err)
{
	struct recorder *recorder = *result = NEW(struct recorder);

	recorder->context = context;
	recorder->clock_version = UINT_MAX;
	machine_record(context->machine);
	facts_watch(context->machine->facts, add_answer, recorder);
	comms_watch(context->machine->comms, add_name, recorder);
	return outfile_open(path, OUTFILE_PRIVATE, &recorder->file, err) ?:
		       timer_open(&recorder->flush, &context->loop, flush_due, err);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	facts_watch(recorder->context->machine->facts, NULL, NULL);
	comms_watch(recorder->context->machine->comms, NULL, NULL);
	timer_close(&recorder->flush);
	if (recorder->stacks)
		stack_encoder_free(recorder->stacks);
	if (recorder->packer)
		packer_free(recorder->packer);
	if (recorder->backlog)
		backlog_free(recorder->backlog);
	vec_free(&recorder->due);
	outfile_free(recorder->file);
	hits_free(&recorder->hits);
	intervals_free(&recorder->intervals);
	writer_free(&recorder->about);
	writer_free(&recorder->devices);
	writer_free(&recorder->frames);
	writer_free(&recorder->scratch);
	free(recorder);
}

const struct outfile *recorder_file(const struct recorder *recorder)
{
	return recorder->file;
}

void recorder_describe(struct recorder *recorder, const char *key, const char *value)
{
	describe(&recorder->about, key, value);
}

void recorder_add_device(struct recorder *recorder, const char *profiler, u64 period_ns)
{
	writer_printf(&recorder->devices, "device: %s %" PRIu64 "\n", profiler, period_ns);
}

int recorder_add_event(struct recorder *recorder, unsigned int device, struct event *event,
		       struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	int r = 0;

	if (streq(event->full_name, INTERVAL_EVENT)) {
		describe_intervals(event->stored ? &event->stored->stack : &event->stack, device,
				   &text);
		kernel_names_record_syscalls(recorder->context->machine);
	} else {
		r = describe_event(event, device, &text, err);
	}
	if (r == 0 && recorder->nr_events == STREAM_EVENTS_MAX)
		r = error_usage(err, "a recording holds at most %d events; narrow -e",
				STREAM_EVENTS_MAX);
	if (r < 0)
		return r;
	event->recorded_as = recorder->nr_events++;
	kernel_names_record_event(recorder->context->machine, event);
	recorder_add_frame(recorder, STREAM_EVENT, NULL, 0, text.buf, text.len);
	return 0;
}

static void add_clock(struct recorder *recorder)
{
	const struct event_clock *clock = &recorder->context->clock;
	struct stream_clock head = { clock->to_wall_ns,	       clock->to_boot_ns,
				     clock->from_monotonic_ns, clock->stamp_offset,
				     clock->monotonic,	       clock->nr_scales };

	if (recorder->clock_version == clock->version)
		return;
	recorder->clock_version = clock->version;
	memcpy(head.scales, clock->scales, sizeof(head.scales));
	recorder_add_frame(recorder, STREAM_CLOCK, &head, sizeof(head), NULL, 0);
}

u32 recorder_add_stack(struct recorder *recorder, stack_id stack)
{
	if (!stack)
		return 0;
	if (unlikely(!recorder->stacks))
		recorder->stacks =
			stack_encoder_new(recorder->context->machine->stacks, add_piece, recorder);
	return stack_encoder_add(recorder->stacks, stack);
}

void recorder_forget_stacks(struct recorder *recorder)
{
	if (recorder->stacks)
		stack_encoder_forget(recorder->stacks);
}

/* Another profiler may want to know what this one did not ask. */
static void ask_for_later(struct recorder *recorder, const struct sample *sample)
{
	struct machine *machine = recorder->context->machine;

	if (sample->tid != recorder->tid && !sample->comm)
		comms_get(machine->comms, recorder->tid = sample->tid, -1);
	if (sample->cgroup && sample->cgroup != recorder->cgroup)
		machine_cgroup_path(machine, recorder->cgroup = sample->cgroup);
}

void recorder_add_sample(struct recorder *recorder, const struct sample *sample)
{
	u32 stack = recorder_add_stack(recorder, sample->stack);

	add_clock(recorder);
	ask_for_later(recorder, sample);
	if (unlikely(sample->event->code_fields.len))
		kernel_names_record_hit(recorder->context->machine, sample);
	recorder->nr_samples++;
	if (unlikely(recorder->intervals.head.count))
		end_batches(recorder);
	if (!hits_add(&recorder->hits, sample, sample->event->recorded_as, stack))
		return;
	end_batches(recorder);
	frame_added(recorder);
}

void recorder_add_interval(struct recorder *recorder, const struct interval *interval)
{
	u32 stack = recorder_add_stack(recorder, interval->stack);

	ask_for_later(recorder,
		      &(struct sample){ .cgroup = interval->cgroup, .tid = interval->thread.tid });
	hits_end(&recorder->hits, &recorder->frames);
	if (!intervals_add(&recorder->intervals, interval, stack))
		return;
	end_batches(recorder);
	frame_added(recorder);
}

void recorder_settle_intervals(struct recorder *recorder, u64 time_ns)
{
	recorder->intervals.head.settled_ns = time_ns;
	end_batches(recorder);
	frame_added(recorder);
}

void recorder_add_change(struct recorder *recorder, const struct task_change *change)
{
	struct stream_task head = { change->time_ns,	change->task.pid,   change->task.tid,
				    change->parent.pid, change->parent.tid, change->kind };
	char name[COMM_BYTES] = {};

	if (change->name)
		memcpy(name, change->name, strnlen(change->name, sizeof(name) - 1));
	recorder_add_frame(recorder, STREAM_TASK, &head, sizeof(head), name, sizeof(name));
}

static void begin(struct recorder *recorder)
{
	const struct context *context = recorder->context;
	struct writer *about = &recorder->about;

	describe_machine(context->machine, &context->clock, about);
	describe(about, "host", machine_about(context->machine, "host"));
	describe(about, "kscope", KSCOPE_VERSION);
	writer_string(about, writer_text(&recorder->devices));
	describe_target(&context->target, about);
	about->len = MIN(about->len, STREAM_FRAME_MAX_BYTES - 2 * sizeof(struct stream_frame));
	recorder->started = true;
	timer_start(&recorder->flush, FLUSH_NS);
	if (recorder->backlog) {
		write_out(recorder, true);
		return;
	}
	recorder->packer = packer_new();
	write_sender(recorder, recorder->file);
}

void recorder_add_tick(struct recorder *recorder, const struct tick *tick)
{
	struct stream_tick head = { tick->time_ns, tick->number, tick->kind, tick->device,
				    tick->text_len };

	add_clock(recorder);
	recorder_add_frame(recorder, STREAM_TICK, &head, sizeof(head), tick->text, tick->text_len);
	if (tick->kind == TICK_START)
		begin(recorder);
	if (tick->kind == TICK_STOP && recorder->backlog)
		recorder_save_last(recorder, tick->time_ns);
}

void recorder_add_loss(struct recorder *recorder, unsigned int device, const struct loss *loss,
		       u64 count)
{
	struct stream_loss head = { .count = count, .device = device };

	if (loss)
		head = (struct stream_loss){ loss->from_ns, loss->to_ns, count,
					     loss->cpu + 1, device,	 loss->cpu_total };
	recorder_add_frame(recorder, STREAM_LOSS, &head, sizeof(head), NULL, 0);
}

void recorder_add_gap(struct recorder *recorder, const char *text)
{
	__autofree char *cut = xstrndup(text, ABOUT_VALUE_MAX_BYTES);

	recorder_add_frame(recorder, STREAM_GAP, NULL, 0, cut, strlen(cut) + 1);
}

int recorder_finish(struct recorder *recorder, string_vec *written, struct error *err)
{
	if (recorder->stacks)
		stack_encoder_finish(recorder->stacks);
	end_batches(recorder);
	if (recorder->backlog) {
		write_out(recorder, true);
		return save_due(recorder, written, err);
	}
	packer_add(recorder->packer, &recorder->frames, PACK_END, &recorder->file->out);
	stream_write(&recorder->file->out, STREAM_END, &recorder->nr_samples, sizeof(u64), NULL, 0);
	return outfile_commit(recorder->file, written, err);
}

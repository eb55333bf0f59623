// SPDX-License-Identifier: GPL-2.0-only
/* Matches a stream's events with those that are pulled, and turns its items into samples. */
#include "stream/pull_private.h"

#include <event-parse.h>

#include "event/event.h"
#include "event/layout.h"
#include "target/proc.h"

static void learn_sender(struct sender *sender, const char *text)
{
	const char *boot = machine_about(sender->pull->context->machine, "boot");
	__autofree char *line = xasprintf("\nboot: %s\n", boot ?: "");

	sender->same_boot = strstr(text, line);
}

static int bind_event(struct sender *sender, struct pulled_event *local, const char *format,
		      struct error *err)
{
	__cleanup(writer_free) struct writer ours = {};
	struct binding binding = { local };
	const char *doubts;
	int r = event_write_format(local->event, &ours, err) ?:
			translation_new(format, writer_text(&ours), &binding.translation, err);

	if (r < 0) {
		error_prefix(err, "%s", local->event->full_name);
		return r;
	}
	binding.foreign = !translation_prints_alike(binding.translation, sender->same_boot);
	vec_push(vec_last(&sender->bindings), binding);
	doubts = translation_mismatches(binding.translation);
	if (doubts)
		context_gap(
			sender->pull->context,
			"%s from %s differs from this kernel's: %s; what is not sent reads as 0",
			local->event->full_name, sender->inbox.endpoint.name, doubts);
	return 0;
}

int sender_learn(struct sender *sender, const struct stream_item *item, struct error *err)
{
	int r = 0;

	if (item->type == STREAM_SENDER) {
		learn_sender(sender, item->data);
		return 0;
	}
	vec_push(&sender->bindings, {});
	vec_for_each(local, &sender->events) {
		const char *rest = skip_prefix(item->data, (*local)->event->full_name);

		if (r == 0 && rest && *rest == '\n')
			r = bind_event(sender, *local, rest + 1, err);
	}
	return r;
}

static bool is_bound(const struct sender *sender, const struct pulled_event *local)
{
	vec_for_each(bindings, &sender->bindings)
		vec_for_each(binding, bindings)
			if (binding->local == local)
				return true;
	return false;
}

/* A glob may match more here than it did there, so only a stream with none of them is wrong. */
int sender_check_complete(struct sender *sender, struct error *err)
{
	const char *name = sender->inbox.endpoint.name;
	bool any = false;

	sender->complete = true;
	vec_for_each(local, &sender->events)
		any |= is_bound(sender, *local);
	if (!any)
		return error_system(err, -ENOENT,
				    "it does not carry %s; name the event that was pushed",
				    sender->events.at[0]->event->full_name);
	vec_for_each(local, &sender->events)
		if (!is_bound(sender, *local))
			context_gap(sender->pull->context, "%s does not carry %s", name,
				    (*local)->event->full_name);
	return 0;
}

void sender_forget(struct sender *sender)
{
	vec_for_each(bindings, &sender->bindings) {
		vec_for_each(binding, bindings)
			translation_free(binding->translation);
		vec_free(bindings);
	}
	vec_free(&sender->bindings);
	sender->same_boot = sender->complete = false;
}

static bool map_to_host(const vcpu_vec *vcpus, struct sample *sample, char *record)
{
	const struct vcpu *vcpu = (size_t)sample->cpu < vcpus->len ? &vcpus->at[sample->cpu] : NULL;

	if (!vcpu || !vcpu->tid || vcpu->cpu >= STREAM_CPUS_MAX)
		return false;
	sample->pid = sample->tid = vcpu->tid;
	sample->cpu = vcpu->cpu;
	sample->unpinned = vcpu->unpinned;
	memcpy(record + COMMON_PID_OFFSET, &vcpu->tid, sizeof(vcpu->tid));
	return true;
}

static bool fits_target(const struct pull *pull, const struct sample *sample)
{
	const struct target *target = &pull->context->target;

	if (sample->event->cpus && !cpus_have(sample->event->cpus, sample->cpu))
		return false;
	if (target->kind == TARGET_TASKS && !sample->event->all_tasks &&
	    proc_in_initial_pid_namespace() &&
	    !members_find(capture_source(pull->request.capture)->members, sample->tid))
		return false;
	return pull->request.any_cpu || cpus_have(target->cpus, sample->cpu);
}

static int deliver_as(struct sender *sender, const struct binding *binding, struct error *err)
{
	const struct stream_sample *sent = &sender->item.sample;
	const vcpu_vec *vcpus = &binding->local->vcpus;
	struct event *event = binding->local->event;
	struct pull *pull = sender->pull;
	struct writer *record = &pull->record;
	struct sample sample = {
		.event = event,
		.time_ns = sender->feed.time_ns,
		.period = sent->period,
		.pulled = true,
		.foreign = binding->foreign,
		.sent_stamp = sent->stamp,
		.sent_wall_ns = sent->wall_ns,
		.input = { .cpu = (int)sent->cpu,
			   .pid = sent->pid,
			   .tid = sent->tid,
			   .comm = sent->comm,
			   .remote = !sender->same_boot },
	};
	int r = translate(binding->translation, sender->item.data, sent->record_size, record, err);
	u16 type = event->format->id;

	if (r < 0)
		return r;
	memcpy(record->buf, &type, sizeof(type));
	sample.record = record->buf;
	sample.record_size = record->len;
	if ((vcpus->len && !map_to_host(vcpus, &sample, record->buf)) ||
	    !fits_target(pull, &sample)) {
		sender->strays++;
		return 0;
	}
	sender->last_cpu = MAX(sender->last_cpu, sample.cpu);
	pull->request.sink.sample(pull->request.sink.arg, &sample, event->filter_text);
	return 0;
}

/* The stream does not say which CPUs lost something, so any may have. */
static void deliver_loss(struct sender *sender)
{
	const struct stream_loss *sent = &sender->item.loss;
	struct pull *pull = sender->pull;
	const struct context *context = pull->context;
	struct loss loss = { .from_ns = sender->feed.time_ns,
			     .to_ns = event_clock_from_stamp(&context->clock, sent->to_stamp) };

	sender->lost += sent->count;
	for (; sent->to_stamp && loss.cpu <= sender->last_cpu; loss.cpu++)
		if (pull->request.any_cpu || cpus_have(context->target.cpus, loss.cpu))
			pull->request.sink.loss(pull->request.sink.arg, &loss);
}

int sender_deliver(struct sender *sender, struct error *err)
{
	struct pull *pull = sender->pull;
	u64 time_ns = sender->feed.time_ns;
	int r = 0;

	if (unlikely(sender->item.type == STREAM_LOSS)) {
		deliver_loss(sender);
		return 0;
	}
	if (pull->mixed)
		pull->newest_ns = MAX(pull->newest_ns, pull->context->order.newest_ns);
	sender->late += time_ns < pull->newest_ns;
	pull->newest_ns = MAX(pull->newest_ns, time_ns);
	vec_for_each(binding, &sender->bindings.at[sender->item.sample.event])
		r = r ?: deliver_as(sender, binding, err);
	return r;
}

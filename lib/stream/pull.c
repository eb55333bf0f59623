// SPDX-License-Identifier: GPL-2.0-only
/* Opens the sources of pulled events, keeps each one's place in the merge, and sees to its end. */
#include "stream/pull_private.h"

#include <inttypes.h>

#define TICK_NS (100 * NSEC_PER_MSEC)
/* How long a silent source, or one on another clock, may hold up the rest. */
#define PATIENCE_NS (5 * NSEC_PER_SEC)

static void end_event(struct source *source, struct pulled_event *local, struct error *refusal)
{
	struct pull *pull = source->pull;
	struct context *context = pull->context;

	local->refused |= refusal->text != NULL;
	if (--local->nr_sources || pull->stopped)
		return;
	if (local->refused) {
		if (!refusal->text)
			error_set(refusal, STATUS_FAILED, "a source of %s was refused",
				  local->event->full_name);
		if (!context->failure.text)
			context_fail(context, refusal);
	} else if (!pull->request.options->pull_only) {
		capture_enable(pull->request.capture, local->event);
		output_warn(context->output,
			    "%s has ended, so %s is now watched here; --pull-only stops instead",
			    source->inbox.endpoint.name, local->event->full_name);
	}
}

static bool all_ended(const struct pull *pull)
{
	vec_for_each(source, &pull->sources)
		if (!(*source)->ended)
			return false;
	return true;
}

/* @refusal has no text if the stream ended as it should. */
static void end_source(struct source *source, struct error *refusal)
{
	struct pull *pull = source->pull;
	struct inbox *inbox = &source->inbox;
	struct output *output = pull->context->output;
	bool began = inbox->parser.offset || inbox->bytes.len;
	bool reopens = inbox->endpoint.kind == ENDPOINT_DEVICE && inbox->at_end &&
		       !inbox_is_file(inbox) && !(began && pull->request.options->pull_only);
	bool fails = !reopens && !pull->stopped;

	inbox_close(inbox);
	source_forget(source);
	source->feed.time_ns = UINT64_MAX;
	if (reopens && !began)
		return;
	output_notice(output, "no longer pulling from %s", inbox->endpoint.name);
	if (refusal->text)
		error_prefix(refusal, "cannot pull from %s", inbox->endpoint.name);
	vec_for_each(local, &source->events)
		fails &= (*local)->nr_sources == 1;
	if (refusal->text && !fails)
		output_gap(output, "%s", refusal->text);
	if (reopens)
		return;
	source->ended = true;
	vec_for_each(local, &source->events)
		end_event(source, *local, refusal);
	if (pull->request.options->pull_only && all_ended(pull))
		context_stop(pull->context, "exited");
}

/* A file is never slow, so it is always worth waiting for. */
static void set_horizon(struct source *source)
{
	const struct inbox *inbox = &source->inbox;
	const struct pull *pull = source->pull;
	bool waited_for = inbox_is_file(inbox) || (pull->request.ordered && inbox->fd >= 0 &&
						   monotonic_ns() - inbox->heard_ns < PATIENCE_NS);

	source->feed.time_ns = waited_for && !pull->stopped && !inbox->parser.ended ?
				       source->progress_ns :
				       UINT64_MAX;
}

/* Makes the feed ready if the item has to wait for its turn in the merge. */
static int look_at_item(struct source *source, struct error *err)
{
	const struct event_clock *clock = &source->pull->context->clock;
	const struct stream_item *item = &source->item;
	int r = 0;

	if (item->type == STREAM_SENDER || item->type == STREAM_EVENT)
		return source_learn(source, item, err);
	if (item->type && unlikely(!source->complete))
		r = source_check_complete(source, err);
	if (item->type == STREAM_END) {
		source_forget(source);
		if (source->pull->request.options->pull_only && !inbox_is_file(&source->inbox))
			source->inbox.at_end = true;
	}
	if (item->type == STREAM_SAMPLE)
		source->progress_ns = event_clock_from_stamp(clock, item->sample.stamp);
	if (item->type == STREAM_PROGRESS)
		source->progress_ns = event_clock_from_stamp(clock, item->stamp);
	source->feed.ready = r == 0 && (item->type == STREAM_SAMPLE || item->type == STREAM_LOSS);
	source->feed.time_ns = source->progress_ns;
	return r;
}

static void advance(struct source *source, struct error *err)
{
	int r = INBOX_ITEM;

	while (r == INBOX_ITEM && !source->feed.ready) {
		r = inbox_next(&source->inbox, &source->item, err);
		if (r == INBOX_ITEM)
			r = look_at_item(source, err) ?: INBOX_ITEM;
	}
	if (r == INBOX_WAIT)
		set_horizon(source);
	else if (r != INBOX_ITEM)
		end_source(source, err);
}

static void take(struct order_feed *feed)
{
	struct source *source = container_of(feed, struct source, feed);
	struct error err = {};

	feed->ready = false;
	if (likely(source_deliver(source, &err) == 0))
		advance(source, &err);
	else
		end_source(source, &err);
	if (unlikely(err.text))
		error_clear(&err);
}

static void arrived(struct inbox *inbox)
{
	struct source *source = container_of(inbox, struct source, inbox);
	__autoerror struct error err = {};

	advance(source, &err);
	context_drain(source->pull->context);
}

static void tick(struct timer *timer, u64 periods)
{
	struct pull *pull = container_of(timer, struct pull, tick);
	struct context *context = pull->context;
	__autoerror struct error retried = {};
	u64 now_ns = event_clock_now(&context->clock);

	context->order.overdue_ns = now_ns - MIN(now_ns, PATIENCE_NS);
	vec_for_each(each, &pull->sources) {
		struct source *source = *each;

		if (!source->ended && source->inbox.fd < 0 && inbox_open(&source->inbox, &retried))
			inbox_close(&source->inbox);
		if (!source->feed.ready)
			set_horizon(source);
	}
	context_drain(context);
}

static struct source *find_source(struct pull *pull, struct endpoint *endpoint)
{
	struct context *context = pull->context;
	struct source *source;

	vec_for_each(each, &pull->sources)
		if (streq((*each)->inbox.endpoint.name, endpoint->name))
			return *each;
	source = NEW(struct source);
	source->pull = pull;
	source->inbox = (struct inbox){ *endpoint, &context->loop, arrived, -1, -1 };
	source->feed = (struct order_feed){ .time_ns = UINT64_MAX, .take = take };
	endpoint->name = NULL;
	vec_push(&pull->sources, source);
	vec_push(&context->order.feeds, &source->feed);
	return source;
}

/* virsh is asked once for each guest. */
static int find_vcpus(struct pull *pull, struct pulled_event *local, struct error *err)
{
	const char *domain = event_attribute(local->event, ATTR_VM);
	int r;

	if (!domain)
		return 0;
	vec_for_each(other, &pull->events) {
		if (*other == local ||
		    !streq(event_attribute((*other)->event, ATTR_VM) ?: "", domain))
			continue;
		vec_for_each(vcpu, &(*other)->vcpus)
			vec_push(&local->vcpus, *vcpu);
		return 0;
	}
	r = guest_find_threads(domain, &local->vcpus, err) ?:
		    guest_find_cpus(domain, &local->vcpus, err);
	if (r < 0)
		error_prefix(err, "vm=%s", domain);
	return r;
}

static int add_event(struct pull *pull, struct event *event, struct error *err)
{
	__cleanup(endpoints_free) endpoint_vec endpoints = {};
	struct pulled_event *local = NEW(struct pulled_event);

	local->event = event;
	vec_push(&pull->events, local);
	if (event->filter_text && !event->filter)
		return error_usage(err,
				   "only a kernel can run the filter of %s; give it with push=",
				   event->full_name);
	if (event->registers)
		return error_usage(err, "%s is pulled without its registers; use them with push=",
				   event->full_name);
	if (event->reads_count)
		return error_usage(err,
				   "%s is pulled without its counter; run this where it is pushed",
				   event->full_name);
	endpoints_of(event, ATTR_PULL, &endpoints);
	local->nr_sources = endpoints.len;
	vec_for_each(endpoint, &endpoints)
		vec_push(&find_source(pull, endpoint)->events, local);
	return find_vcpus(pull, local, err);
}

int pull_open(struct context *context, const struct pull_request *request, struct pull **result,
	      struct error *err)
{
	struct pull *pull = NULL;
	int r = 0;

	vec_for_each(event, request->events) {
		if (r < 0 || !(*event)->pulled)
			continue;
		*result = pull = pull ?: NEW(struct pull);
		pull->context = context;
		pull->request = *request;
		r = add_event(pull, *event, err);
	}
	if (r < 0 || !pull)
		return r;
	pull->mixed = pull->events.len < request->events->len;
	vec_for_each(source, &pull->sources) {
		r = inbox_open(&(*source)->inbox, err);
		if (r < 0)
			return r;
		output_notice(context->output, "pulling from %s", (*source)->inbox.endpoint.name);
	}
	return timer_open(&pull->tick, &context->loop, tick, err);
}

void pull_start(struct pull *pull)
{
	timer_start(&pull->tick, TICK_NS);
	vec_for_each(source, &pull->sources)
		set_horizon(*source);
}

void pull_stop(struct pull *pull)
{
	pull->stopped = true;
	timer_close(&pull->tick);
	vec_for_each(source, &pull->sources)
		if (!(*source)->feed.ready)
			set_horizon(*source);
}

u64 pull_lost(const struct pull *pull)
{
	u64 lost = 0;

	vec_for_each(source, &pull->sources)
		lost += (*source)->lost;
	return lost;
}

void pull_report(struct pull *pull)
{
	struct output *output = pull->context->output;

	vec_for_each(each, &pull->sources) {
		const struct source *source = *each;
		const char *name = source->inbox.endpoint.name;

		if (source->lost)
			output_gap(
				output,
				"%s lost %" PRIu64
				" events to a full ring or queue; add a filter where it is pushed",
				name, source->lost);
		if (source->strays)
			output_gap(output,
				   "dropped %" PRIu64
				   " events from %s, whose CPUs or threads are not watched here",
				   source->strays, name);
		if (source->late && pull->request.ordered)
			output_warn(output,
				    "%" PRIu64 " events from %s came unordered; if there are many, "
				    "give both ends one clock",
				    source->late, name);
		if (inbox_is_file(&source->inbox) && !source->inbox.parser.ended &&
		    !pull->request.options->max_events)
			output_gap(output, "the run ended before %s did", name);
	}
}

void pull_free(struct pull *pull)
{
	if (!pull)
		return;
	timer_close(&pull->tick);
	vec_for_each(source, &pull->sources) {
		order_remove_feed(&pull->context->order, &(*source)->feed);
		inbox_close(&(*source)->inbox);
		source_forget(*source);
		vec_free(&(*source)->events);
		free((*source)->inbox.endpoint.name);
		free(*source);
	}
	vec_free(&pull->sources);
	vec_for_each(local, &pull->events) {
		vec_free(&(*local)->vcpus);
		free(*local);
	}
	vec_free(&pull->events);
	writer_free(&pull->record);
	free(pull);
}

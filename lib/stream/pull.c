// SPDX-License-Identifier: GPL-2.0-only
/* Opens the senders of pulled events, merges their streams by time, and handles their end. */
#include "stream/pull_private.h"

#include <inttypes.h>

#define TICK_NS (100 * NSEC_PER_MSEC)
/* How long a silent sender, or one on another clock, may hold up the rest. */
#define PATIENCE_NS (5 * NSEC_PER_SEC)

static void end_event(struct sender *sender, struct pulled_event *local, struct error *refusal)
{
	struct pull *pull = sender->pull;
	struct context *context = pull->context;

	local->refused |= refusal->text != NULL;
	if (--local->nr_senders || pull->stopped)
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
			    sender->inbox.endpoint.name, local->event->full_name);
	}
}

static bool all_ended(const struct pull *pull)
{
	vec_for_each(sender, &pull->senders)
		if (!(*sender)->ended)
			return false;
	return true;
}

/* @refusal has no text if the stream ended as it should. */
static void end_sender(struct sender *sender, struct error *refusal)
{
	struct pull *pull = sender->pull;
	struct inbox *inbox = &sender->inbox;
	struct output *output = pull->context->output;
	bool began = inbox->parser.offset || inbox->bytes.len;
	bool reopens = inbox->endpoint.kind == ENDPOINT_DEVICE && inbox->at_end &&
		       !inbox->is_file && !(began && pull->request.options->pull_only);
	bool fails = !reopens && !pull->stopped;

	inbox_close(inbox);
	sender_forget(sender);
	sender->feed.time_ns = UINT64_MAX;
	if (reopens && !began)
		return;
	output_notice(output, "no longer pulling from %s", inbox->endpoint.name);
	if (refusal->text)
		error_prefix(refusal, "cannot pull from %s", inbox->endpoint.name);
	vec_for_each(local, &sender->events)
		fails &= (*local)->nr_senders == 1;
	if (refusal->text && !fails)
		output_gap(output, "%s", refusal->text);
	if (reopens)
		return;
	sender->ended = true;
	vec_for_each(local, &sender->events)
		end_event(sender, *local, refusal);
	if (pull->request.options->pull_only && all_ended(pull))
		context_stop(pull->context, "exited");
}

/* A file is never slow, so it is always worth waiting for. */
static void set_horizon(struct sender *sender)
{
	const struct inbox *inbox = &sender->inbox;
	const struct pull *pull = sender->pull;
	bool waited_for = inbox->is_file || (pull->request.ordered && inbox->fd >= 0 &&
					     monotonic_ns() - inbox->heard_ns < PATIENCE_NS);

	sender->feed.time_ns = waited_for && !pull->stopped && !inbox->parser.ended ?
				       sender->progress_ns :
				       UINT64_MAX;
}

/* Makes the feed ready if the item has to wait for its turn in the merge. */
static int look_at_item(struct sender *sender, struct error *err)
{
	const struct event_clock *clock = &sender->pull->context->clock;
	const struct stream_item *item = &sender->item;
	int r = 0;

	if (item->type == STREAM_SENDER || item->type == STREAM_EVENT)
		return sender_learn(sender, item, err);
	if (item->type && unlikely(!sender->complete))
		r = sender_check_complete(sender, err);
	if (item->type == STREAM_END) {
		sender_forget(sender);
		if (sender->pull->request.options->pull_only && !sender->inbox.is_file)
			sender->inbox.at_end = true;
	}
	if (item->type == STREAM_SAMPLE)
		sender->progress_ns = event_clock_from_stamp(clock, item->sample.stamp);
	if (item->type == STREAM_PROGRESS)
		sender->progress_ns = event_clock_from_stamp(clock, item->stamp);
	sender->feed.ready = r == 0 && (item->type == STREAM_SAMPLE || item->type == STREAM_LOSS);
	sender->feed.time_ns = sender->progress_ns;
	return r;
}

static void advance(struct sender *sender, struct error *err)
{
	int r = INBOX_ITEM;

	while (r == INBOX_ITEM && !sender->feed.ready) {
		r = inbox_next(&sender->inbox, &sender->item, err);
		if (r == INBOX_ITEM)
			r = look_at_item(sender, err) ?: INBOX_ITEM;
	}
	if (r == INBOX_WAIT)
		set_horizon(sender);
	else if (r != INBOX_ITEM)
		end_sender(sender, err);
}

static void take(struct order_feed *feed)
{
	struct sender *sender = container_of(feed, struct sender, feed);
	struct error err = {};

	feed->ready = false;
	if (likely(sender_deliver(sender, &err) == 0))
		advance(sender, &err);
	else
		end_sender(sender, &err);
	if (unlikely(err.text))
		error_clear(&err);
}

static void arrived(struct inbox *inbox)
{
	struct sender *sender = container_of(inbox, struct sender, inbox);
	__autoerror struct error err = {};

	advance(sender, &err);
	context_drain(sender->pull->context);
}

static void tick(struct timer *timer, u64 periods)
{
	struct pull *pull = container_of(timer, struct pull, tick);
	struct context *context = pull->context;
	__autoerror struct error retried = {};
	u64 now_ns = event_clock_now(&context->clock);

	context->order.overdue_ns = now_ns - MIN(now_ns, PATIENCE_NS);
	vec_for_each(each, &pull->senders) {
		struct sender *sender = *each;

		if (!sender->ended && sender->inbox.fd < 0 && inbox_open(&sender->inbox, &retried))
			inbox_close(&sender->inbox);
		if (!sender->feed.ready)
			set_horizon(sender);
	}
	context_drain(context);
}

static struct sender *find_sender(struct pull *pull, struct endpoint *endpoint)
{
	struct context *context = pull->context;
	struct sender *sender;

	vec_for_each(each, &pull->senders)
		if (streq((*each)->inbox.endpoint.name, endpoint->name))
			return *each;
	sender = NEW(struct sender);
	sender->pull = pull;
	sender->inbox = (struct inbox){ *endpoint, &context->loop, arrived, .fd = -1 };
	sender->feed = (struct order_feed){ .time_ns = UINT64_MAX, .take = take };
	endpoint->name = NULL;
	vec_push(&pull->senders, sender);
	vec_push(&context->order.feeds, &sender->feed);
	return sender;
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
	local->nr_senders = endpoints.len;
	vec_for_each(endpoint, &endpoints)
		vec_push(&find_sender(pull, endpoint)->events, local);
	return find_vcpus(pull, local, err);
}

static void start(struct source *source)
{
	struct pull *pull = container_of(source, struct pull, source);

	timer_start(&pull->tick, TICK_NS);
	vec_for_each(sender, &pull->senders)
		set_horizon(*sender);
}

static void stop(struct source *source)
{
	struct pull *pull = container_of(source, struct pull, source);

	pull->stopped = true;
	timer_close(&pull->tick);
	vec_for_each(sender, &pull->senders)
		if (!(*sender)->feed.ready)
			set_horizon(*sender);
}

static u64 count_lost(struct source *source)
{
	struct pull *pull = container_of(source, struct pull, source);
	u64 lost = 0;

	vec_for_each(sender, &pull->senders)
		lost += (*sender)->lost;
	return lost;
}

static void report_gaps(struct source *source)
{
	struct pull *pull = container_of(source, struct pull, source);
	struct output *output = pull->context->output;

	vec_for_each(each, &pull->senders) {
		const struct sender *sender = *each;
		const char *name = sender->inbox.endpoint.name;

		if (sender->lost)
			output_gap(
				output,
				"%s lost %" PRIu64
				" events to a full ring or queue; add a filter where it is pushed",
				name, sender->lost);
		if (sender->strays)
			output_gap(output,
				   "dropped %" PRIu64
				   " events from %s, whose CPUs or threads are not watched here",
				   sender->strays, name);
		if (sender->late && pull->request.ordered)
			output_warn(output,
				    "%" PRIu64 " events from %s came unordered; if there are many, "
				    "give both ends one clock",
				    sender->late, name);
		if (sender->inbox.is_file && !sender->inbox.parser.ended &&
		    !pull->request.options->max_events)
			output_gap(output, "the run ended before %s did", name);
	}
}

static void release(struct source *source)
{
	struct pull *pull = container_of(source, struct pull, source);

	timer_close(&pull->tick);
	vec_for_each(sender, &pull->senders) {
		order_remove_feed(&pull->context->order, &(*sender)->feed);
		inbox_close(&(*sender)->inbox);
		sender_forget(*sender);
		vec_free(&(*sender)->events);
		free((*sender)->inbox.endpoint.name);
		free(*sender);
	}
	vec_free(&pull->senders);
	vec_for_each(local, &pull->events) {
		vec_free(&(*local)->vcpus);
		free(*local);
	}
	vec_free(&pull->events);
	writer_free(&pull->record);
	free(pull);
}

static const struct source_ops ops = {
	.start = start,
	.lost = count_lost,
	.stop = stop,
	.report_gaps = report_gaps,
	.free = release,
	.reports_losses = true,
};

int pull_open(struct context *context, const struct pull_request *request, struct source **result,
	      struct error *err)
{
	struct pull *pull = NULL;
	int r = 0;

	vec_for_each(event, request->events) {
		if (r < 0 || !(*event)->pulled)
			continue;
		pull = pull ?: NEW(struct pull);
		pull->source.ops = &ops;
		*result = &pull->source;
		pull->context = context;
		pull->request = *request;
		r = add_event(pull, *event, err);
	}
	if (r < 0 || !pull)
		return r;
	pull->mixed = pull->events.len < request->events->len;
	vec_for_each(sender, &pull->senders) {
		r = inbox_open(&(*sender)->inbox, err);
		if (r < 0)
			return r;
		output_notice(context->output, "pulling from %s", (*sender)->inbox.endpoint.name);
	}
	return timer_open(&pull->tick, &context->loop, tick, err);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Events that a profiler adds during the run, each for one process and what that creates. */
#include "source/live/capture_private.h"

#include <poll.h>

#include "event/event.h"
#include "perf/libperf.h"

static bool is_late(const struct capture *capture, const struct evlist *evlist)
{
	vec_for_each(channel, &capture->late)
		if (evlist->descriptors.len && evlist->descriptors.at->channel == *channel)
			return true;
	return false;
}

/* An event hangs up once its task, and all that inherited it, have exited. */
static bool has_ended(const struct evlist *evlist)
{
	const struct descriptor *first = evlist->descriptors.at;
	struct pollfd state = { libperf_fd(first->evsel, first->cpu_index) };

	return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

/* A script may start a program any number of times. */
static void close_ended(struct capture *capture)
{
	__autovec VEC(struct evlist *) ended = {};

	vec_for_each(evlist, &capture->evlists)
		if (is_late(capture, *evlist) && has_ended(*evlist))
			vec_push(&ended, *evlist);
	context_drain(capture->context);
	vec_for_each(evlist, &ended)
		capture_unfollow(capture, *evlist);
}

static int find_channel(struct capture *capture, struct event *event, pid_t pid,
			struct channel **found, struct error *err)
{
	struct channel channel = { event, .cpus = capture->context->target.cpus };
	int r;

	vec_for_each(each, &capture->late) {
		*found = *each;
		if ((*each)->event == event)
			return 0;
	}
	r = capture_prepare_channel(capture, &channel, err);
	if (r < 0)
		return r;
	r = capture_share_taker(capture, &channel, pid);
	if (r < 0)
		return event_open_error(event, r, err);
	*found = NEW(struct channel);
	**found = channel;
	vec_push(&capture->late, *found);
	return 0;
}

int capture_add_late(struct capture *capture, struct event *event, pid_t pid, struct error *err)
{
	const struct subject subject = { { pid, pid } };
	__cleanup(evlist_freep) struct evlist *evlist =
		evlist_new(&subject, capture->context->machine->closer);
	struct channel *channel = NULL;
	int r;

	if (capture->coverage != COVER_INHERITED)
		return error_system(err, -EOPNOTSUPP,
				    "the target has too many threads for more probes");
	r = find_channel(capture, event, pid, &channel, err);
	r = r ?: evlist_add(evlist, &subject, channel, capture->ring_fds, err);
	if (r < 0)
		return r;
	/* After the new event is open, so that the probes stay registered with the kernel. */
	close_ended(capture);
	capture_keep_evlist(capture, TAKE(evlist));
	return 0;
}

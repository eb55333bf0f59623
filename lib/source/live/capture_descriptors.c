// SPDX-License-Identifier: GPL-2.0-only
/* Keeps a capture's descriptors, and reads their counts. */
#include "source/live/capture_private.h"

static void remove_evlist(struct capture *capture, struct evlist **slot)
{
	vec_for_each(descriptor, &(*slot)->descriptors)
		hash_remove(&capture->channel_by_id, &descriptor->id);
	evlist_free(*slot);
	vec_swap_remove(&capture->evlists, slot);
}

void capture_keep_evlist(struct capture *capture, struct evlist *evlist)
{
	vec_for_each(descriptor, &evlist->descriptors)
		*(struct channel **)hash_insert(&capture->channel_by_id, &descriptor->id) =
			descriptor->channel;
	vec_push(&capture->evlists, evlist);
}

int capture_add_subject(struct capture *capture, const struct subject *subject,
			size_t first_channel, size_t end_channel, struct error *err)
{
	__cleanup(evlist_freep) struct evlist *evlist =
		evlist_new(subject, capture->context->machine->closer);

	for (size_t i = first_channel; i < end_channel; i++) {
		int r = evlist_add(evlist, subject, &capture->channels.at[i], capture->ring_fds,
				   err);

		if (r < 0)
			return r;
	}
	capture_keep_evlist(capture, TAKE(evlist));
	return 0;
}

void capture_drop_subjects(struct capture *capture)
{
	while (capture->evlists.len)
		remove_evlist(capture, vec_last(&capture->evlists));
}

static struct capture_ring *ring_of(struct capture *capture, int cpu)
{
	struct capture_ring *ring = capture->rings;

	while (ring->input.ring.cpu != cpu)
		ring++;
	return ring;
}

/* Reads one descriptor, and adds up what it has counted or lost since the last read. */
static void account(struct capture *capture, const struct evlist *evlist,
		    struct descriptor *descriptor)
{
	struct descriptor before = *descriptor;
	struct sample sample = {
		.event = descriptor->channel->event,
		.cpu = descriptor->cpu,
		.pid = evlist->thread.pid,
		.tid = evlist->thread.tid,
	};

	descriptor_read(descriptor);
	if (descriptor->lost != before.lost)
		ring_of(capture, descriptor->cpu)->lost_counted += descriptor->lost - before.lost;
	if (!sample.event)
		capture->lost_task_records += descriptor->lost - before.lost;
	else if (!capture->started)
		return;
	else if (!capture->request.counting)
		capture->lost += descriptor->lost - before.lost;
	else if (descriptor->count != before.count)
		capture->request.sink.count(capture->request.sink.arg, &sample,
					    descriptor->count - before.count);
}

void capture_read_all(struct capture *capture)
{
	vec_for_each(evlist, &capture->evlists)
		vec_for_each(descriptor, &(*evlist)->descriptors)
			account(capture, *evlist, descriptor);
}

u64 capture_count_losses(struct capture *capture, int cpu)
{
	vec_for_each(evlist, &capture->evlists)
		vec_for_each(descriptor, &(*evlist)->descriptors)
			if (descriptor->cpu == cpu)
				account(capture, *evlist, descriptor);
	return ring_of(capture, cpu)->lost_counted;
}

void capture_unfollow(struct capture *capture, struct evlist *evlist)
{
	vec_for_each(descriptor, &evlist->descriptors)
		account(capture, evlist, descriptor);
	vec_for_each(slot, &capture->evlists) {
		if (*slot == evlist) {
			remove_evlist(capture, slot);
			return;
		}
	}
}

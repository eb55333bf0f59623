/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the pull*.c files only. */
#pragma once

#include "stream/inbox.h"
#include "stream/pull.h"
#include "stream/guest.h"

struct pulled_event {
	struct event *event;
	vcpu_vec vcpus;		 /* with vm= */
	unsigned int nr_senders; /* that have not ended */
	bool refused;		 /* one of them was */
};

/* What a sample of one of the stream's events becomes. */
struct binding {
	struct pulled_event *local;
	struct translation *translation;
	bool foreign;
};

typedef VEC(struct binding) binding_vec;

struct sender {
	struct pull *pull;
	struct inbox inbox;
	struct order_feed feed;
	struct stream_item item; /* the next, while the feed is ready */
	u64 progress_ns;	 /* nothing older will come */
	bool ended;

	VEC(struct pulled_event *) events;
	VEC(binding_vec) bindings; /* by the stream's number for an event */
	bool same_boot, complete;
	int last_cpu; /* the highest that it has delivered */
	u64 lost, strays, late;
};

struct pull {
	struct source source;
	struct context *context;
	struct pull_request request;
	VEC(struct pulled_event *) events;
	VEC(struct sender *) senders;
	struct timer tick;
	struct writer record;
	u64 newest_ns;
	bool mixed; /* some of the events are local */
	bool stopped;
};

/* pull_samples.c */
/* Takes in a STREAM_SENDER or STREAM_EVENT. */
int sender_learn(struct sender *sender, const struct stream_item *item, struct error *err);
/* Fails unless the stream has described every event that is wanted of it. */
int sender_check_complete(struct sender *sender, struct error *err);
void sender_forget(struct sender *sender);
/* Delivers `item`, a STREAM_SAMPLE or STREAM_LOSS. */
int sender_deliver(struct sender *sender, struct error *err);

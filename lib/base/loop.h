/* SPDX-License-Identifier: GPL-2.0-only */
/* epoll, with a callback for each descriptor or timer. */
#pragma once

#include <sys/epoll.h>

#include "base/error.h"

struct loop {
	int fd;
};

/* Embed it, and find the outer object with container_of(). Starts as zeroes. */
struct watch {
	struct loop *loop; /* NULL while it is not watched */
	int fd;
	void (*ready)(struct watch *watch);
};

int loop_open(struct loop *loop, struct error *err);
void loop_close(struct loop *loop);
/* Waits for one watch, and calls it. That may remove any watch. */
void loop_step(struct loop *loop);

/* Hang-ups and errors count as ready whatever the @events. -EPERM for a plain file. */
int watch_add(struct watch *watch, struct loop *loop, int fd, u32 events,
	      void (*ready)(struct watch *watch));
/* With no @events it rests, but for hang-ups and errors. */
void watch_change(struct watch *watch, u32 events);
/* Does not close the descriptor. */
void watch_remove(struct watch *watch);

struct timer {
	struct watch watch;
	void (*fire)(struct timer *timer, u64 periods);
};

/* It is idle until timer_start(). @periods is more than 1 if the loop was late. */
int timer_open(struct timer *timer, struct loop *loop, void (*fire)(struct timer *, u64 periods),
	       struct error *err);
/* Fires every @period_ns from now on. A timer that is not open ignores these two. */
void timer_start(struct timer *timer, u64 period_ns);
void timer_close(struct timer *timer);

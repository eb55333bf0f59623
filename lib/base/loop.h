/* SPDX-License-Identifier: GPL-2.0-only */
/* epoll, with a callback for each descriptor or timer. */
#pragma once

#include <sys/epoll.h>

#include <kscope/base.h>

struct loop {
	int fd;
};

/* Embed it, and find the outer object with container_of(). Starts as zeroes. */
struct watch {
	struct loop *loop; /* NULL while it is not watched */
	int fd;
	void (*ready)(struct watch *watch);
	bool owns_fd;
};

int loop_open(struct loop *loop, struct error *err);
void loop_close(struct loop *loop);
/* Waits for one watch, and calls it. That may remove any watch. */
void loop_step(struct loop *loop);

/* Hang-ups and errors count as ready whatever the @events. -EPERM for a plain file. */
int watch_add(struct watch *watch, struct loop *loop, int fd, u32 events,
	      void (*ready)(struct watch *watch));
/* Watches for input, and takes @fd over, even on failure. If @fd is -1, it returns -errno. */
int watch_adopt(struct watch *watch, struct loop *loop, int fd, void (*ready)(struct watch *watch));
/* Is ready at every step. This stands in for a plain file. */
int watch_always(struct watch *watch, struct loop *loop, void (*ready)(struct watch *watch));
/* With no @events it rests, but for hang-ups and errors. */
void watch_change(struct watch *watch, u32 events);
/* Closes the descriptor only if it was adopted. */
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

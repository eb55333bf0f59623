// SPDX-License-Identifier: GPL-2.0-only
#include "base/loop.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

int loop_open(struct loop *loop, struct error *err)
{
	loop->fd = epoll_create1(EPOLL_CLOEXEC);
	if (loop->fd < 0)
		return error_system(err, -errno, "cannot create the event loop: %m");
	return 0;
}

void loop_close(struct loop *loop)
{
	close_fd(&loop->fd);
}

void loop_step(struct loop *loop)
{
	struct epoll_event event;

	/* One at a time: epoll takes them in turn, and none can be stale. */
	if (epoll_wait(loop->fd, &event, 1, -1) == 1) {
		struct watch *watch = event.data.ptr;

		watch->ready(watch);
	}
}

int watch_add(struct watch *watch, struct loop *loop, int fd, u32 events,
	      void (*ready)(struct watch *watch))
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (epoll_ctl(loop->fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return -errno;
	*watch = (struct watch){ loop, fd, ready };
	return 0;
}

int watch_adopt(struct watch *watch, struct loop *loop, int fd, void (*ready)(struct watch *watch))
{
	int r = fd < 0 ? -errno : watch_add(watch, loop, fd, EPOLLIN, ready);

	if (r < 0)
		close_fd(&fd);
	watch->owns_fd = r == 0;
	return r;
}

int watch_always(struct watch *watch, struct loop *loop, void (*ready)(struct watch *watch))
{
	return watch_adopt(watch, loop, eventfd(1, EFD_CLOEXEC), ready);
}

void watch_change(struct watch *watch, u32 events)
{
	epoll_ctl(watch->loop->fd, EPOLL_CTL_MOD, watch->fd,
		  &(struct epoll_event){ .events = events, .data.ptr = watch });
}

void watch_remove(struct watch *watch)
{
	if (!watch->loop)
		return;
	epoll_ctl(watch->loop->fd, EPOLL_CTL_DEL, watch->fd, NULL);
	if (watch->owns_fd)
		close(watch->fd);
	watch->loop = NULL;
}

static void timer_ready(struct watch *watch)
{
	struct timer *timer = container_of(watch, struct timer, watch);
	u64 periods;

	if (read(watch->fd, &periods, sizeof(periods)) == sizeof(periods))
		timer->fire(timer, periods);
}

int timer_open(struct timer *timer, struct loop *loop, void (*fire)(struct timer *, u64 periods),
	       struct error *err)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	int r = watch_adopt(&timer->watch, loop, fd, timer_ready);

	if (r < 0)
		return error_system(err, r, "cannot create a timer: %s", strerror(-r));
	timer->fire = fire;
	return 0;
}

void timer_start(struct timer *timer, u64 period_ns)
{
	struct itimerspec every = { to_timespec(period_ns), to_timespec(period_ns) };

	if (timer->watch.loop)
		timerfd_settime(timer->watch.fd, 0, &every, NULL);
}

void timer_close(struct timer *timer)
{
	watch_remove(&timer->watch);
}

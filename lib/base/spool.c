// SPDX-License-Identifier: GPL-2.0-only
#include "base/spool.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "base/signals.h"

#define SIGNAL_CHECK_NS (SIGNAL_CHECK_MS * NSEC_PER_MSEC)

struct job {
	int fd;
	struct spool_buffer buffer;
};

struct spool {
	pthread_t thread;
	pid_t tid;
	pthread_mutex_t lock;
	pthread_cond_t work, progress;
	struct job jobs[SPOOL_DEPTH];
	u64 submitted, written;
	VEC(struct spool_buffer) spare; /* a stack: the newest is still in the cache */
	int error;
	bool gave_up, closing;
};

static int write_all(int fd, const char *bytes, size_t len)
{
	while (len) {
		ssize_t done = write(fd, bytes, len);

		/* Whoever shares the descriptor may have made it non-blocking. */
		if (done < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (done < 0 && errno != EINTR)
			return -errno;
		bytes += MAX(done, 0);
		len -= MAX(done, 0);
	}
	return 0;
}

static void *spool_thread(void *arg)
{
	struct spool *spool = arg;

	pthread_mutex_lock(&spool->lock);
	spool->tid = gettid();
	pthread_cond_signal(&spool->progress);
	while (!spool->closing) {
		struct job job = spool->jobs[spool->written % SPOOL_DEPTH];
		int r = 0;

		if (spool->written == spool->submitted) {
			pthread_cond_wait(&spool->work, &spool->lock);
			continue;
		}
		if (!spool->error || job.fd == STDERR_FILENO) {
			pthread_mutex_unlock(&spool->lock);
			r = write_all(job.fd, job.buffer.bytes, job.buffer.len);
			pthread_mutex_lock(&spool->lock);
		}
		if (r < 0 && !spool->error && job.fd != STDERR_FILENO)
			spool->error = r;
		vec_push(&spool->spare, job.buffer);
		spool->written++;
		pthread_cond_signal(&spool->progress);
	}
	pthread_mutex_unlock(&spool->lock);
	return NULL;
}

/* Waits, under the lock, until at most @backlog buffers are unwritten. */
static void wait_for(struct spool *spool, u64 backlog)
{
	u64 progress_ns = 0;

	while (!spool->gave_up && spool->submitted - spool->written > backlog) {
		u64 now_ns = monotonic_ns();
		struct timespec until = to_timespec(now_ns + SIGNAL_CHECK_NS);

		progress_ns = progress_ns ?: now_ns;
		if (!pthread_cond_clockwait(&spool->progress, &spool->lock, CLOCK_MONOTONIC,
					    &until)) {
			progress_ns = 0;
		} else if (wait_is_abandoned(progress_ns)) {
			spool->gave_up = true;
			spool->error = -ETIMEDOUT;
		}
	}
}

struct spool *spool_new(void)
{
	struct spool *spool = NEW(struct spool);
	sigset_t all, old;
	int r;

	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->work, NULL);
	pthread_cond_init(&spool->progress, NULL);

	/* Signals belong to the dispatcher. With SIGPIPE blocked, write() just fails. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	r = pthread_create(&spool->thread, NULL, spool_thread, spool);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (r) {
		fprintf(stderr, "kscope: cannot start the output thread: %s\n", strerror(r));
		_exit(1);
	}
	pthread_mutex_lock(&spool->lock);
	while (!spool->tid)
		pthread_cond_wait(&spool->progress, &spool->lock);
	pthread_mutex_unlock(&spool->lock);
	return spool;
}

void spool_free(struct spool *spool)
{
	spool_sync(spool);
	if (spool->gave_up) {
		/* The thread is stuck in write(), and keeps the spool until the process ends. */
		pthread_detach(spool->thread);
		return;
	}
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_cond_signal(&spool->work);
	pthread_mutex_unlock(&spool->lock);
	pthread_join(spool->thread, NULL);
	vec_for_each(buffer, &spool->spare)
		free(buffer->bytes);
	vec_free(&spool->spare);
	free(spool);
}

void spool_submit(struct spool *spool, int fd, struct spool_buffer *buffer)
{
	pthread_mutex_lock(&spool->lock);
	wait_for(spool, SPOOL_DEPTH - 1);
	if (!spool->gave_up) {
		spool->jobs[spool->submitted++ % SPOOL_DEPTH] = (struct job){ fd, *buffer };
		*buffer = spool->spare.len ? spool->spare.at[--spool->spare.len] :
					     (struct spool_buffer){};
	}
	buffer->len = 0;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->work);
}

void spool_sync(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	wait_for(spool, 0);
	pthread_mutex_unlock(&spool->lock);
}

bool spool_congested(struct spool *spool)
{
	bool congested;

	pthread_mutex_lock(&spool->lock);
	congested = !spool->error && spool->submitted - spool->written >= SPOOL_DEPTH / 2;
	pthread_mutex_unlock(&spool->lock);
	return congested;
}

int spool_error(struct spool *spool)
{
	int error;

	pthread_mutex_lock(&spool->lock);
	error = spool->error;
	pthread_mutex_unlock(&spool->lock);
	return error;
}

pid_t spool_tid(const struct spool *spool)
{
	return spool->tid;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * causes [timed] MODE MS [FILE]: loses about MS milliseconds to one cause, beside a pool of idle
 * threads.
 *
 * The thread that suffers measures itself by the scheduler's own sums, and prints
 * "TID RUNNING RUNNABLE BLOCKED" in nanoseconds. The other party is a thread named "culprit".
 * With "timed" it runs in a child, and the parent prints the same for the thread's whole life.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_IDLE 12
#define PAUSE_MS 20
#define PAGE_BYTES 4096
#define NR_PAGES 256
#define NOINLINE __attribute__((noinline))

static struct {
	const char *path;
	int ours, theirs;
	pthread_mutex_t mutex;
	sem_t taken, wanted;
	int64_t aside_ns; /* blocked for other reasons than the planted one */
} plan = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static long check(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
	return result;
}

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct times {
	int64_t running_ns, runnable_ns, blocked_ns;
};

static struct times read_schedstat(const char *path)
{
	int fd = (int)check(open(path, O_RDONLY), path);
	char text[128] = "", *end;
	struct times times = {};

	check(read(fd, text, sizeof(text) - 1), path);
	close(fd);
	times.running_ns = strtoll(text, &end, 10);
	times.runnable_ns = strtoll(end, NULL, 10);
	return times;
}

static int64_t run_delay_ns(void)
{
	return read_schedstat("/proc/thread-self/schedstat").runnable_ns;
}

/* The three agree only if the thread kept its CPU while it read them. */
static struct times measure(void)
{
	struct times times;

	do {
		times.runnable_ns = run_delay_ns();
		times.running_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		times.blocked_ns = clock_ns(CLOCK_MONOTONIC) - times.running_ns - times.runnable_ns;
	} while (times.runnable_ns != run_delay_ns());
	return times;
}

static void start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	check(-pthread_create(&thread, NULL, function, NULL), "pthread_create");
	pthread_setname_np(thread, name);
	pthread_detach(thread);
}

static NOINLINE void spin(void)
{
	for (volatile int i = 0; i < 3000000;)
		i = i + 1;
}

static NOINLINE void nap(void)
{
	check(usleep(PAUSE_MS * 1000), "usleep");
}

static void *idle(void *unused)
{
	sem_t never;

	sem_init(&never, 0, 0);
	sem_wait(&never);
	return NULL;
}

static void *hog(void *unused)
{
	for (;;)
		spin();
}

static void *hold(void *unused)
{
	for (;;) {
		sem_wait(&plan.wanted);
		pthread_mutex_lock(&plan.mutex);
		sem_post(&plan.taken);
		nap();
		pthread_mutex_unlock(&plan.mutex);
	}
}

static void *answer(void *unused)
{
	for (;;) {
		nap();
		check(write(plan.theirs, "x", 1), "write");
	}
}

static void share_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	check(sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
	for (int i = 0; i < 3; i++)
		start(hog, "culprit");
}

static void open_mutex(void)
{
	sem_init(&plan.taken, 0, 0);
	sem_init(&plan.wanted, 0, 0);
	start(hold, "culprit");
}

static void open_pipe(void)
{
	int ends[2];

	check(pipe(ends), "pipe");
	plan.ours = ends[0];
	plan.theirs = ends[1];
	start(answer, "culprit");
}

static void open_connection(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int server = (int)check(socket(AF_INET, SOCK_STREAM, 0), "socket");
	socklen_t size = sizeof(address);

	check(bind(server, (void *)&address, size) ?: listen(server, 1), "listen");
	check(getsockname(server, (void *)&address, &size), "getsockname");
	plan.ours = (int)check(socket(AF_INET, SOCK_STREAM, 0), "socket");
	check(connect(plan.ours, (void *)&address, size), "connect");
	plan.theirs = (int)check(accept(server, NULL, NULL), "accept");
	start(answer, "culprit");
}

static void open_file(void)
{
	static char pages[NR_PAGES * PAGE_BYTES];

	plan.ours = (int)check(open(plan.path, O_RDWR | O_CREAT, 0600), plan.path);
	memset(pages, 1, sizeof(pages));
	check(write(plan.ours, pages, sizeof(pages)), "write");
	check(fsync(plan.ours), "fsync");
}

static NOINLINE void contend(void)
{
	sem_post(&plan.wanted);
	sem_wait(&plan.taken);
	pthread_mutex_lock(&plan.mutex);
	check(-pthread_mutex_unlock(&plan.mutex), "unlock");
}

static NOINLINE void receive(void)
{
	check(read(plan.ours, &(char){ 0 }, 1), "read");
}

static NOINLINE void poll_first(void)
{
	check(poll(&(struct pollfd){ plan.ours, POLLIN, 0 }, 1, -1), "poll");
	receive();
}

static NOINLINE void epoll_first(void)
{
	int epoll = (int)check(epoll_create1(0), "epoll_create1");
	struct epoll_event event = { .events = EPOLLIN };

	check(epoll_ctl(epoll, EPOLL_CTL_ADD, plan.ours, &event), "epoll_ctl");
	check(epoll_wait(epoll, &event, 1, -1), "epoll_wait");
	close(epoll);
	receive();
}

static NOINLINE void commit(void)
{
	check(write(plan.ours, "x", 1), "write");
	check(fsync(plan.ours), "fsync");
}

static NOINLINE void touch(void)
{
	size_t size = (size_t)NR_PAGES * PAGE_BYTES;
	int64_t blocked_ns = measure().blocked_ns;
	volatile char *pages = mmap(NULL, size, PROT_READ, MAP_SHARED, plan.ours, 0);

	check(-posix_fadvise(plan.ours, 0, 0, POSIX_FADV_DONTNEED), "fadvise");
	check(madvise((void *)pages, size, MADV_RANDOM), "madvise");
	plan.aside_ns += measure().blocked_ns - blocked_ns;
	for (size_t at = 0; at < size; at += PAGE_BYTES)
		(void)pages[at];
	check(munmap((void *)pages, size), "munmap");
}

static void print_times(const char *label, pid_t tid, struct times times)
{
	fprintf(stderr, "%s: %d %lld %lld %lld\n", label, tid, (long long)times.running_ns,
		(long long)times.runnable_ns, (long long)times.blocked_ns);
}

/* Returns only in the child. A zombie still has its sums. */
static void time_child(void)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), life_ns;
	pid_t child = (pid_t)check(fork(), "fork");
	struct times times;
	siginfo_t info;
	char path[64];

	if (!child)
		return;
	check(waitid(P_PID, child, &info, WEXITED | WNOWAIT), "waitid");
	life_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	snprintf(path, sizeof(path), "/proc/%d/schedstat", child);
	times = read_schedstat(path);
	times.blocked_ns = life_ns - times.running_ns - times.runnable_ns;
	print_times("life", child, times);
	exit(info.si_status);
}

static const struct mode {
	const char *name;
	void (*prepare)(void);
	void (*step)(void);
} modes[] = {
	{ "cpu", NULL, spin },
	{ "neighbour", share_cpu, spin },
	{ "sleep", NULL, nap },
	{ "mutex", open_mutex, contend },
	{ "pipe", open_pipe, receive },
	{ "poll-pipe", open_pipe, poll_first },
	{ "server", open_connection, receive },
	{ "poll-server", open_connection, poll_first },
	{ "epoll-server", open_connection, epoll_first },
	{ "fsync", open_file, commit },
	{ "faults", open_file, touch },
	{ NULL, NULL, NULL },
};

int main(int argc, char **argv)
{
	const struct mode *mode = modes;
	struct times first, last;
	int64_t end_ns;
	clockid_t clock;

	if (argc > 1 && strcmp(argv[1], "timed") == 0) {
		time_child();
		argc--;
		argv++;
	}
	/* Code that is read in on demand would be a cause of its own. It is no error to be refused. */
	mlockall(MCL_CURRENT);
	while (argc > 2 && mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	if (argc < 3 || !mode->name) {
		fputs("usage: causes [timed] MODE MS [FILE]\n", stderr);
		return 2;
	}
	plan.path = argv[3];
	for (int i = 0; i < NR_IDLE; i++)
		start(idle, "pool");
	if (mode->prepare)
		mode->prepare();
	/* On a busy machine, a loop would get only a part of the time that passes. */
	clock = strcmp(mode->name, "cpu") == 0 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
	first = measure();
	end_ns = clock_ns(clock) + strtoll(argv[2], NULL, 10) * 1000000;
	do
		mode->step();
	while (clock_ns(clock) < end_ns);
	last = measure();
	print_times("causes", gettid(),
		    (struct times){ last.running_ns - first.running_ns,
				    last.runnable_ns - first.runnable_ns,
				    last.blocked_ns - first.blocked_ns - plan.aside_ns });
	return 0;
}

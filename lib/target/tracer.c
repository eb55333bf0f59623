// SPDX-License-Identifier: GPL-2.0-only
#include "target/tracer.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <kscope/machine.h>
#include "target/entry_trap.h"

#define STOP_TIMEOUT_NS (2 * NSEC_PER_SEC)
#define STOP_POLL_US 200
#define PROGRAM_OPTIONS (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)
#define FOLLOW_OPTIONS (PROGRAM_OPTIONS | PTRACE_O_TRACECLONE)

struct tracee {
	pid_t first_tid; /* an exec gives a thread its leader's id */
	bool announced;	 /* `born` was called, or it was there from the start */
	int held;	 /* the wait status of a stop that it was not resumed from, or 0 */
	struct entry_trap trap;
};

struct tracer {
	const struct target *target;
	struct tracer_hooks hooks;
	struct hash tracees;
	bool holding;
};

static long request(enum __ptrace_request what, pid_t tid, long data)
{
	return ptrace(what, tid, NULL, data) < 0 ? -errno : 0;
}

static int stop_event(int wait_status)
{
	return wait_status >> 16;
}

/* The signal that the task was about to take, and still must. */
static int stop_signal(int wait_status)
{
	return stop_event(wait_status) ? 0 : WSTOPSIG(wait_status);
}

static pid_t event_tid(pid_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return message;
}

static bool is_ours(pid_t tid)
{
	return proc_status(tid, "TracerPid") == getpid();
}

static struct tracee *add_tracee(struct tracer *tracer, pid_t tid)
{
	struct tracee *tracee = hash_insert(&tracer->tracees, &tid);

	tracee->first_tid = tracee->first_tid ?: tid;
	return tracee;
}

static void remove_tracee(struct tracer *tracer, pid_t tid)
{
	struct tracee *tracee = hash_find(&tracer->tracees, &tid);

	if (tracee)
		tracer->hooks.gone(tracer->hooks.arg, tracee->first_tid);
	hash_remove(&tracer->tracees, &tid);
}

/* Keeps the set of tracees right. */
static void note_event(struct tracer *tracer, pid_t tid, int event)
{
	pid_t other = event && event != PTRACE_EVENT_STOP ? event_tid(tid) : 0;
	struct tracee former;

	if (!other || other == tid)
		return;
	if (event != PTRACE_EVENT_EXEC) {
		/* The child's own stop may come later, or have come and gone with its exit. */
		struct entry_trap trap = add_tracee(tracer, tid)->trap;

		if (is_ours(other))
			add_tracee(tracer, other);
		/* A library's constructor has forked. The child may have a program of its own by now. */
		if (trap.address && is_ours(other) && !add_tracee(tracer, other)->trap.address)
			add_tracee(tracer, other)->trap = trap;
		return;
	}
	former = *add_tracee(tracer, other);
	hash_remove(&tracer->tracees, &other);
	remove_tracee(tracer, tid);
	*add_tracee(tracer, tid) = former;
}

static void resume(struct tracer *tracer, pid_t tid)
{
	struct tracee *tracee = add_tracee(tracer, tid);
	int status = tracee->held;

	tracee->held = 0;
	if (!tracee->announced) {
		tracee->announced = true;
		tracer->hooks.born(tracer->hooks.arg,
				   (struct thread){ proc_status(tid, "Tgid"), tid });
	}
	if (stop_event(status) == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
		request(PTRACE_LISTEN, tid, 0); /* job control stopped it, and will continue it */
	else
		request(PTRACE_CONT, tid, 0);
}

pid_t tracer_wait(int *wait_status)
{
	siginfo_t info;

	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !info.si_pid)
		return 0;
	/* For a ptrace stop, si_status is the wait status without its lowest byte. */
	*wait_status = W_STOPCODE(info.si_status);
	if (info.si_code == CLD_TRAPPED && stop_signal(*wait_status))
		return info.si_pid;
	return waitpid(info.si_pid, wait_status, __WALL | WNOHANG);
}

static void let_go(struct tracer *tracer, pid_t tid)
{
	request(PTRACE_DETACH, tid, 0);
	hash_remove(&tracer->tracees, &tid);
}

/* The trap that @tid has run into, or NULL. */
static const struct entry_trap *find_trap(struct tracer *tracer, pid_t tid)
{
	const struct tracee *tracee = add_tracee(tracer, tid);

	if (tracee->trap.address)
		return entry_trap_sprang(tid, &tracee->trap) ? &tracee->trap : NULL;
	/* A child may reach its copy before its parent's fork is reported. */
	hash_for_each(tracee, &tracer->tracees)
		if (tracee->trap.address && entry_trap_sprang(tid, &tracee->trap))
			return &tracee->trap;
	return NULL;
}

static bool take_trap(struct tracer *tracer, pid_t tid)
{
	const struct entry_trap *trap = find_trap(tracer, tid);

	if (!trap)
		return false;
	entry_trap_remove(tid, trap);
	add_tracee(tracer, tid)->trap = (struct entry_trap){};
	if (!tracer->holding && tracer->hooks.loaded(tracer->hooks.arg, tid))
		request(PTRACE_CONT, tid, 0);
	else
		let_go(tracer, tid);
	return true;
}

void tracer_handle(struct tracer *tracer, pid_t tid, int wait_status)
{
	if (!WIFSTOPPED(wait_status)) {
		remove_tracee(tracer, tid);
		tracer->hooks.reaped(tracer->hooks.arg, tid, wait_status);
		return;
	}
	if (stop_signal(wait_status) == SIGILL && take_trap(tracer, tid))
		return;
	if (stop_signal(wait_status)) {
		/* This stop has used up the interrupt. */
		if (tracer->holding)
			request(PTRACE_INTERRUPT, tid, 0);
		request(PTRACE_CONT, tid, stop_signal(wait_status));
		return;
	}
	note_event(tracer, tid, stop_event(wait_status));
	if (stop_event(wait_status) == PTRACE_EVENT_EXEC && tracer->hooks.loaded &&
	    !entry_trap_set(tid, &add_tracee(tracer, tid)->trap)) {
		let_go(tracer, tid);
		return;
	}
	add_tracee(tracer, tid)->held = wait_status;
	if (!tracer->holding)
		resume(tracer, tid);
}

/* Collects the stops so far, and returns a tracee that has yet to stop, or 0. */
static pid_t collect_stops(struct tracer *tracer)
{
	struct tracee *tracee;
	int status;
	pid_t tid;

	while ((tid = tracer_wait(&status)) > 0)
		tracer_handle(tracer, tid, status);
	hash_for_each(tracee, &tracer->tracees) {
		tid = *(const pid_t *)hash_key(&tracer->tracees, tracee);
		/* A leader that has exited is reported only after its last thread. */
		if (!tracee->held && proc_alive(tid))
			return tid;
	}
	return 0;
}

static int seize_error(pid_t tid, int code, struct error *err)
{
	long other = proc_status(tid, "TracerPid");

	if (other > 0)
		return error_system(
			err, code,
			"cannot ptrace thread %d: process %ld traces it already; end that, "
			"or leave out --ptrace and --pause",
			tid, other);
	return error_system(err, code,
			    "cannot ptrace thread %d: %s; that takes root or CAP_SYS_PTRACE and a "
			    "user process, or leave out --ptrace and --pause",
			    tid, strerror(-code));
}

/* Returns how many threads it took that it did not have. */
static int seize_threads(struct tracer *tracer, size_t *skipped, struct error *err)
{
	__autovec thread_vec threads = {};
	int seized = 0;

	*skipped = 0;
	target_list_threads(tracer->target, &threads);
	vec_for_each(thread, &threads) {
		int r;

		if (hash_find(&tracer->tracees, &thread->tid))
			continue;
		r = request(PTRACE_SEIZE, thread->tid, tracer->target->ptrace ? FOLLOW_OPTIONS : 0);
		if (r == 0 || is_ours(thread->tid)) {
			request(PTRACE_INTERRUPT, thread->tid, 0);
			add_tracee(tracer, thread->tid)->announced = true;
			seized++;
		} else if (proc_alive(thread->tid)) {
			if (!tracer->target->ptrace || ++*skipped == threads.len)
				return seize_error(thread->tid, r, err);
		}
	}
	return seized;
}

int tracer_pause(const struct target *target, const struct tracer_hooks *hooks,
		 struct tracer **tracer, size_t *skipped, struct error *err)
{
	u64 deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;

	*tracer = NEW(struct tracer);
	**tracer = (struct tracer){ .target = target, .hooks = *hooks, .holding = true };
	hash_init(&(*tracer)->tracees, sizeof(pid_t), sizeof(struct tracee));

	/* Only a listing taken while all are stopped can be trusted to be whole. */
	for (;; usleep(STOP_POLL_US)) {
		pid_t running = collect_stops(*tracer);
		int r = seize_threads(*tracer, skipped, err);

		if (r < 0 || (r == 0 && !running))
			return r;
		if (running && monotonic_ns() > deadline_ns)
			return error_system(
				err, -ETIMEDOUT,
				"thread %d (state %c) did not stop within 2 s; leave out "
				"--ptrace and --pause",
				running, proc_state(running) ?: '?');
	}
}

struct tracer *tracer_follow_programs(const struct target *target, pid_t pid,
				      const struct tracer_hooks *hooks)
{
	struct tracer *tracer;

	if (request(PTRACE_SEIZE, pid, PROGRAM_OPTIONS) < 0)
		return NULL;
	tracer = NEW(struct tracer);
	*tracer = (struct tracer){ .target = target, .hooks = *hooks };
	hash_init(&tracer->tracees, sizeof(pid_t), sizeof(struct tracee));
	add_tracee(tracer, pid)->announced = true;
	return tracer;
}

void tracer_list(const struct tracer *tracer, pid_vec *tids)
{
	struct tracee *tracee;

	hash_for_each(tracee, &tracer->tracees)
		vec_push(tids, *(const pid_t *)hash_key(&tracer->tracees, tracee));
}

size_t tracer_count(const struct tracer *tracer)
{
	return tracer->tracees.len;
}

void tracer_detach(pid_t tid, int wait_status)
{
	request(PTRACE_DETACH, tid, stop_signal(wait_status));
}

static void release_held(struct tracer *tracer, bool detach)
{
	__autovec pid_vec tids = {};

	tracer_list(tracer, &tids);
	vec_for_each(tid, &tids) {
		const struct tracee *tracee = add_tracee(tracer, *tid);
		int status = tracee->held;

		if (status && detach &&
		    !(tracee->trap.address && entry_trap_is_springing(*tid, &tracee->trap))) {
			entry_trap_remove(*tid, &tracee->trap);
			tracer_detach(*tid, status);
			hash_remove(&tracer->tracees, tid);
		} else if (status) {
			resume(tracer, *tid);
		}
	}
}

void tracer_resume(struct tracer *tracer)
{
	tracer->holding = false;
	release_held(tracer, !tracer->target->ptrace);
}

static void detach_stopped(int signal_number)
{
	int saved_errno = errno, status;

	for (pid_t tid; (tid = tracer_wait(&status)) > 0;)
		if (WIFSTOPPED(status))
			tracer_detach(tid, status);
	errno = saved_errno;
}

void tracer_detach_later(void)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigaction(SIGCHLD,
		  &(struct sigaction){ .sa_handler = detach_stopped, .sa_flags = SA_RESTART },
		  NULL);
	sigprocmask(SIG_UNBLOCK, &child, NULL);
}

bool tracer_free(struct tracer *tracer)
{
	u64 deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
	__autovec pid_vec tids = {};
	bool all_detached;

	/* Only a stopped task can be detached. */
	tracer->holding = true;
	tracer_list(tracer, &tids);
	vec_for_each(tid, &tids)
		request(PTRACE_INTERRUPT, *tid, 0);
	for (bool waiting = tids.len; waiting && monotonic_ns() < deadline_ns;) {
		waiting = collect_stops(tracer);
		release_held(tracer, true);
		if (waiting)
			usleep(STOP_POLL_US);
	}
	all_detached = !tracer->tracees.len;
	vec_for_each(tid, &tids) {
		const struct tracee *left = hash_find(&tracer->tracees, tid);

		if (left)
			entry_trap_remove_unstopped(*tid, &left->trap);
	}
	hash_free(&tracer->tracees);
	free(tracer);
	return all_detached;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "stream/push.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/trusted_path.h"
#include "stream/listener.h"
#include "stream/outbox.h"
#include "event/endpoint.h"

#define TICK_NS (10 * NSEC_PER_MSEC)
/* A record's time is taken a little before it can be read. */
#define PROGRESS_MARGIN_NS (2 * NSEC_PER_MSEC)
/* At the end, for all receivers together: while none takes a byte, and in all. */
#define LINGER_IDLE_MS 3000
#define LINGER_NS (10 * NSEC_PER_SEC)

/* One endpoint, and the stream of the events that name it. */
struct sink {
	struct push *push;
	struct endpoint endpoint;
	struct writer greeting;
	u16 nr_events;
	struct listener listener;
	bool refused;	/* a client, and said so */
	bool holds_old; /* a file that is not emptied until the command is known to run */
	int waiting_fd; /* a device whose other side is not connected yet, or -1 */
	VEC(struct outbox *) outboxes;
	u64 unheard; /* samples that came while there was no receiver */
};

struct route {
	struct sink *sink;
	u16 event;
};

typedef VEC(struct route) route_vec;

struct push {
	struct context *context;
	VEC(struct sink *) sinks;
	VEC(route_vec) routes; /* by event.index */
	struct timer tick;
	u64 lost_told;
};

static void write_text(struct writer *out, enum stream_type type, struct writer *text)
{
	writer_char(text, '\0');
	stream_write(out, type, NULL, 0, text->buf, text->len);
}

static void describe_sender(const struct event_clock *clock, struct writer *out)
{
	__autofree char *boot = file_read_line("/proc/sys/kernel/random", "boot_id");
	__cleanup(writer_free) struct writer text = {};
	struct utsname system;

	uname(&system);
	writer_printf(&text, "kernel: %s\nmachine: %s\nboot: %s\nclock: %s\noffset: %" PRIu64 "\n",
		      system.release, system.machine, boot ?: "unknown", event_clock_name(clock),
		      clock->stamp_offset);
	write_text(out, STREAM_SENDER, &text);
}

static int describe_event(const struct event *event, struct writer *out, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	int r;

	writer_printf(&text, "%s\n", event->full_name);
	r = event_write_format(event, &text, err);
	if (r < 0)
		return r;
	if (text.len + sizeof(struct stream_frame) >= STREAM_FRAME_MAX_BYTES)
		return error_system(err, -E2BIG, "the format of %s is too long to push",
				    event->full_name);
	write_text(out, STREAM_EVENT, &text);
	return 0;
}

static struct sink *find_sink(struct push *push, struct endpoint *endpoint)
{
	struct sink *sink;

	vec_for_each(each, &push->sinks)
		if (streq((*each)->endpoint.name, endpoint->name))
			return *each;
	sink = NEW(struct sink);
	*sink = (struct sink){ push, *endpoint, .waiting_fd = -1 };
	endpoint->name = NULL;
	stream_write_preamble(&sink->greeting);
	describe_sender(&push->context->clock, &sink->greeting);
	vec_push(&push->sinks, sink);
	return sink;
}

static int add_routes(struct push *push, const struct event *event, struct error *err)
{
	__cleanup(endpoints_free) endpoint_vec endpoints = {};

	while (push->routes.len <= event->index)
		vec_push(&push->routes, {});
	endpoints_of(event, ATTR_PUSH, &endpoints);
	vec_for_each(endpoint, &endpoints) {
		struct sink *sink = find_sink(push, endpoint);
		int r = describe_event(event, &sink->greeting, err);

		if (r < 0)
			return r;
		vec_push(&push->routes.at[event->index], { sink, sink->nr_events++ });
	}
	return 0;
}

static void add_receiver(struct sink *sink, const char *name, int fd)
{
	vec_push(&sink->outboxes, outbox_new(name, fd, &sink->greeting));
	output_notice(sink->push->context->output, "pushing to %s", name);
}

/* Raw records hold kernel addresses and what other users do, and loopback is open to them all. */
static bool may_receive(struct sink *sink, int fd, const union socket_address *peer)
{
	struct output *output = sink->push->context->output;
	uid_t user = 0;
	int r = sink->listener.on_loopback ? listener_peer_user(fd, peer, &user) : 0;

	if (r == 0 && user_is_trusted(user))
		return true;
	if (r == -ENOTCONN)
		return false;
	if (r == 0 && !sink->refused)
		output_warn(output,
			    "%s turned away a client of user %u; run that as root, or as the "
			    "user who started kscope",
			    sink->endpoint.name, user);
	else if (!sink->refused)
		output_warn(output,
			    "%s turned away a client whose user is unknown: %s; it has left, "
			    "or the kernel lacks the module tcp_diag",
			    sink->endpoint.name, strerror(-r));
	sink->refused = true;
	return false;
}

static void client_came(struct listener *listener, int client, const union socket_address *peer)
{
	struct sink *sink = container_of(listener, struct sink, listener);
	__autofree char *name = socket_address_name(peer);
	__autoclose int fd = client;

	if (!may_receive(sink, fd, peer))
		return;
	if (sink->outboxes.len == PUSH_CLIENTS_MAX) {
		output_gap(sink->push->context->output,
			   "%s turned away clients beyond the first %d", sink->endpoint.name,
			   PUSH_CLIENTS_MAX);
		return;
	}
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	add_receiver(sink, name, TAKE_FD(fd));
}

static int open_listener(struct sink *sink, struct error *err)
{
	struct context *context = sink->push->context;
	bool any_port = !sink->endpoint.address.v4.sin_port;
	int fd = endpoint_listen(&sink->endpoint, err);
	int r = fd < 0 ? fd : listener_open(&sink->listener, &context->loop, fd, client_came, err);

	if (r < 0)
		return r;
	(any_port ? output_warn : output_notice)(context->output, "listening on %s",
						 sink->endpoint.name);
	if (!sink->listener.on_loopback)
		output_warn(context->output,
			    "%s has no authentication: whoever can reach it gets the events",
			    sink->endpoint.name);
	return 0;
}

/* The lock keeps a file whole that is being pulled or pushed, under whatever name. */
static int open_file(struct sink *sink, struct error *err)
{
	__autoclose int fd = endpoint_open(&sink->endpoint, O_WRONLY | O_CREAT, err);
	const char *name = sink->endpoint.name;
	struct stat status;

	if (fd < 0)
		return fd;
	if (same_regular_file(fd, sink->push->context->output->results.fd))
		return error_usage(
			err, "the text output goes to %s too; give push= a file of its own", name);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
		if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
			return error_system(err, -EBUSY,
					    "%s is being pushed or pulled; name another file",
					    name);
		sink->holds_old = status.st_size && sink->push->context->program;
		if (!sink->holds_old && ftruncate(fd, 0) < 0)
			return error_system(err, -errno, "cannot empty %s: %m", name);
	}
	add_receiver(sink, name, TAKE_FD(fd));
	return 0;
}

static void discard_old(struct sink *sink)
{
	struct outbox *file = sink->outboxes.at[0];

	sink->holds_old = false;
	if (ftruncate(file->fd, 0) < 0)
		file->error = -errno;
}

/* A virtio port polls as hung up while nothing is connected to its other side. */
static bool hung_up(int fd)
{
	struct pollfd state = { fd };

	return poll(&state, 1, 0) > 0;
}

static int connect_device(struct sink *sink, struct error *err)
{
	if (sink->waiting_fd < 0)
		sink->waiting_fd = endpoint_open(&sink->endpoint, O_WRONLY, err);
	if (sink->waiting_fd < 0)
		return sink->waiting_fd;
	if (!hung_up(sink->waiting_fd))
		add_receiver(sink, sink->endpoint.name, TAKE_FD(sink->waiting_fd));
	return 0;
}

static void drop_receiver(struct sink *sink, struct outbox **slot)
{
	struct context *context = sink->push->context;
	__autoerror struct error err = {};
	struct outbox *outbox = *slot;
	u64 unsent = outbox_unsent(outbox);

	output_notice(context->output, "no longer pushing to %s", outbox->name);
	if (unsent)
		output_gap(context->output, "%s missed %" PRIu64 " pushed events: %s", outbox->name,
			   unsent,
			   outbox->error ? strerror(-outbox->error) :
					   "it reads too slowly; add a filter");
	if (outbox->error && outbox->error != -EPIPE && sink->endpoint.kind == ENDPOINT_FILE) {
		error_set(&err, STATUS_FAILED, "cannot write %s: %s", outbox->name,
			  strerror(-outbox->error));
		context_fail(context, &err);
	}
	outbox_free(outbox);
	vec_swap_remove(&sink->outboxes, slot);
}

static void tend(struct sink *sink, u64 progress_stamp)
{
	enum endpoint_kind kind = sink->endpoint.kind;

	if (sink->holds_old)
		return;
	for (size_t i = sink->outboxes.len; i-- > 0;) {
		struct outbox *outbox = sink->outboxes.at[i];

		/* An idle file should not grow. */
		if (progress_stamp && kind != ENDPOINT_FILE)
			outbox_add_progress(outbox, progress_stamp);
		if (kind == ENDPOINT_DEVICE && hung_up(outbox->fd))
			outbox->error = -ENOTCONN;
		outbox_write(outbox);
		if (outbox->error)
			drop_receiver(sink, &sink->outboxes.at[i]);
	}
}

static void tick(struct timer *timer, u64 periods)
{
	struct push *push = container_of(timer, struct push, tick);
	struct context *context = push->context;
	u64 stamp = event_clock_stamp(&context->clock,
				      event_clock_now(&context->clock) - PROGRESS_MARGIN_NS);
	__autoerror struct error retried = {};

	context_drain(context);
	vec_for_each(sink, &push->sinks) {
		if ((*sink)->endpoint.kind == ENDPOINT_DEVICE && !(*sink)->outboxes.len)
			connect_device(*sink, &retried);
		tend(*sink, context->order.behind ? 0 : stamp);
	}
}

/* A receiver that leaves then makes write() fail. */
static void block_sigpipe(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

/* Files come last, so that none is emptied for a run that cannot start. */
static int open_sinks(struct push *push, struct error *err)
{
	static int (*const open_kind[])(struct sink *, struct error *) = {
		[ENDPOINT_TCP] = open_listener,
		[ENDPOINT_DEVICE] = connect_device,
		[ENDPOINT_FILE] = open_file,
	};
	int r = 0;

	for (enum endpoint_kind kind = 0; kind < ARRAY_SIZE(open_kind); kind++)
		vec_for_each(sink, &push->sinks)
			if (r == 0 && (*sink)->endpoint.kind == kind)
				r = open_kind[kind](*sink, err);
	return r;
}

int push_open(struct context *context, const event_vec *events, struct push **result,
	      struct error *err)
{
	struct push *push = NULL;
	int r = 0;

	vec_for_each(event, events) {
		if (r < 0 || !(*event)->pushed)
			continue;
		*result = push = push ?: NEW(struct push);
		push->context = context;
		r = add_routes(push, *event, err);
	}
	if (r < 0 || !push)
		return r;
	block_sigpipe();
	r = timer_open(&push->tick, &context->loop, tick, err) ?: open_sinks(push, err);
	timer_start(&push->tick, TICK_NS);
	return r;
}

static void sink_free(struct sink *sink)
{
	vec_for_each(outbox, &sink->outboxes)
		outbox_free(*outbox);
	vec_free(&sink->outboxes);
	listener_close(&sink->listener);
	close_fd(&sink->waiting_fd);
	writer_free(&sink->greeting);
	free(sink->endpoint.name);
	free(sink);
}

void push_free(struct push *push)
{
	if (!push)
		return;
	timer_close(&push->tick);
	vec_for_each(sink, &push->sinks)
		sink_free(*sink);
	vec_free(&push->sinks);
	vec_for_each(routes, &push->routes)
		vec_free(routes);
	vec_free(&push->routes);
	free(push);
}

void push_sample(struct push *push, const struct sample *sample, u64 stamp, u64 wall_ns)
{
	struct comms *comms = push->context->machine->comms;
	struct stream_sample head = {
		.stamp = stamp,
		.wall_ns = wall_ns,
		.period = sample->period,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.record_size = sample->record_size,
	};

	memcpy(head.comm, sample_comm(sample, comms), COMM_BYTES);
	vec_for_each(route, &push->routes.at[sample->event->index]) {
		if (unlikely(route->sink->holds_old))
			discard_old(route->sink);
		head.event = route->event;
		route->sink->unheard += !route->sink->outboxes.len;
		vec_for_each(outbox, &route->sink->outboxes)
			outbox_add_sample(*outbox, &head, sample->record);
	}
}

void push_loss(struct push *push, const struct loss *loss, u64 total)
{
	const struct event_clock *clock = &push->context->clock;
	struct stream_loss told = { .count = total - push->lost_told };

	if (loss) {
		told.from_stamp = event_clock_stamp(clock, loss->from_ns);
		told.to_stamp = event_clock_stamp(clock, loss->to_ns);
	}
	push->lost_told = total;
	vec_for_each(sink, &push->sinks)
		vec_for_each(outbox, &(*sink)->outboxes)
			outbox_add_loss(*outbox, &told);
}

/* Returns whether it is worth trying again. */
static bool write_and_wait(struct push *push)
{
	__autovec VEC(struct pollfd) waiting = {};

	vec_for_each(sink, &push->sinks) {
		tend(*sink, 0);
		vec_for_each(outbox, &(*sink)->outboxes)
			if (!outbox_is_empty(*outbox))
				vec_push(&waiting, { (*outbox)->fd, POLLOUT });
	}
	return waiting.len && poll(waiting.at, waiting.len, LINGER_IDLE_MS) > 0;
}

void push_finish(struct push *push)
{
	u64 deadline_ns = monotonic_ns() + LINGER_NS;

	vec_for_each(sink, &push->sinks) {
		if ((*sink)->holds_old && context_command_never_ran(push->context))
			drop_receiver(*sink, (*sink)->outboxes.at);
		else if ((*sink)->holds_old)
			discard_old(*sink);
		vec_for_each(outbox, &(*sink)->outboxes)
			outbox_add_end(*outbox);
	}
	while (write_and_wait(push) && monotonic_ns() < deadline_ns)
		continue;
	vec_for_each(each, &push->sinks) {
		struct sink *sink = *each;

		while (sink->outboxes.len)
			drop_receiver(sink, sink->outboxes.at);
		if (sink->unheard)
			output_warn(push->context->output,
				    "%" PRIu64 " events were not pushed, as %s had no receiver",
				    sink->unheard, sink->endpoint.name);
	}
}

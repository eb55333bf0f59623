// SPDX-License-Identifier: GPL-2.0-only
#include "stream/push.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <kscope/files.h>
#include "source/recording/frames.h"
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
struct outlet {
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
	struct outlet *outlet;
	u16 event;
};

typedef VEC(struct route) route_vec;

struct push {
	struct context *context;
	VEC(struct outlet *) outlets;
	VEC(route_vec) routes; /* by event.index */
	struct timer tick;
	u64 lost_told;
};

static void add_sender(struct context *context, struct writer *out)
{
	__cleanup(writer_free) struct writer text = {};

	describe_machine(context->machine, &context->clock, &text);
	writer_char(&text, '\0');
	stream_write(out, STREAM_SENDER, NULL, 0, text.buf, text.len);
}

static int add_format(const struct event *event, struct writer *out, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	int r = describe_format(event, &text, err);

	if (r == 0)
		stream_write(out, STREAM_EVENT, NULL, 0, text.buf, text.len);
	return r;
}

static struct outlet *find_outlet(struct push *push, struct endpoint *endpoint)
{
	struct outlet *outlet;

	vec_for_each(each, &push->outlets)
		if (streq((*each)->endpoint.name, endpoint->name))
			return *each;
	outlet = NEW(struct outlet);
	*outlet = (struct outlet){ push, *endpoint, .waiting_fd = -1 };
	endpoint->name = NULL;
	stream_write_preamble(&outlet->greeting, STREAM_PUSHED);
	add_sender(push->context, &outlet->greeting);
	vec_push(&push->outlets, outlet);
	return outlet;
}

static int add_routes(struct push *push, const struct event *event, struct error *err)
{
	__cleanup(endpoints_free) endpoint_vec endpoints = {};

	while (push->routes.len <= event->index)
		vec_push(&push->routes, {});
	endpoints_of(event, ATTR_PUSH, &endpoints);
	vec_for_each(endpoint, &endpoints) {
		struct outlet *outlet = find_outlet(push, endpoint);
		int r = add_format(event, &outlet->greeting, err);

		if (r < 0)
			return r;
		vec_push(&push->routes.at[event->index], { outlet, outlet->nr_events++ });
	}
	return 0;
}

static void add_receiver(struct outlet *outlet, const char *name, int fd)
{
	vec_push(&outlet->outboxes, outbox_new(name, fd, &outlet->greeting));
	output_notice(outlet->push->context->output, "pushing to %s", name);
}

/* Raw records hold kernel addresses and what other users do, and loopback is open to them all. */
static bool may_receive(struct outlet *outlet, int fd, const union socket_address *peer)
{
	struct output *output = outlet->push->context->output;
	uid_t user = 0;
	int r = outlet->listener.on_loopback ? listener_peer_user(fd, peer, &user) : 0;

	if (r == 0 && user_is_trusted(user))
		return true;
	if (r == -ENOTCONN)
		return false;
	if (r == 0 && !outlet->refused)
		output_warn(output,
			    "%s turned away a client of user %u; run that as root, or as the "
			    "user who started kscope",
			    outlet->endpoint.name, user);
	else if (!outlet->refused)
		output_warn(output,
			    "%s turned away a client whose user is unknown: %s; it has left, "
			    "or the kernel lacks the module tcp_diag",
			    outlet->endpoint.name, strerror(-r));
	outlet->refused = true;
	return false;
}

static void client_came(struct listener *listener, int client, const union socket_address *peer)
{
	struct outlet *outlet = container_of(listener, struct outlet, listener);
	__autofree char *name = socket_address_name(peer);
	__autoclose int fd = client;

	if (!may_receive(outlet, fd, peer))
		return;
	if (outlet->outboxes.len == PUSH_CLIENTS_MAX) {
		output_gap(outlet->push->context->output,
			   "%s turned away clients beyond the first %d", outlet->endpoint.name,
			   PUSH_CLIENTS_MAX);
		return;
	}
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	add_receiver(outlet, name, TAKE_FD(fd));
}

static int open_listener(struct outlet *outlet, struct error *err)
{
	struct context *context = outlet->push->context;
	bool any_port = !outlet->endpoint.address.v4.sin_port;
	int fd = endpoint_listen(&outlet->endpoint, err);
	int r = fd < 0 ? fd :
			 listener_open(&outlet->listener, &context->loop, fd, client_came, err);

	if (r < 0)
		return r;
	(any_port ? output_warn : output_notice)(context->output, "listening on %s",
						 outlet->endpoint.name);
	if (!outlet->listener.on_loopback)
		output_warn(context->output,
			    "%s has no authentication: whoever can reach it gets the events",
			    outlet->endpoint.name);
	return 0;
}

/* The lock keeps a file whole that is being pulled or pushed, under whatever name. */
static int open_file(struct outlet *outlet, struct error *err)
{
	__autoclose int fd = endpoint_open(&outlet->endpoint, O_WRONLY | O_CREAT, err);
	const char *name = outlet->endpoint.name;
	struct stat status;

	if (fd < 0)
		return fd;
	if (same_regular_file(fd, outlet->push->context->output->results.fd))
		return error_usage(
			err, "the text output goes to %s too; give push= a file of its own", name);
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
		if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
			return error_system(err, -EBUSY,
					    "%s is being pushed or pulled; name another file",
					    name);
		outlet->holds_old = status.st_size && outlet->push->context->program;
		if (!outlet->holds_old && ftruncate(fd, 0) < 0)
			return error_system(err, -errno, "cannot empty %s: %m", name);
	}
	add_receiver(outlet, name, TAKE_FD(fd));
	return 0;
}

static void discard_old(struct outlet *outlet)
{
	struct outbox *file = outlet->outboxes.at[0];

	outlet->holds_old = false;
	if (ftruncate(file->fd, 0) < 0)
		file->error = -errno;
}

/* A virtio port polls as hung up while nothing is connected to its other side. */
static bool hung_up(int fd)
{
	struct pollfd state = { fd };

	return poll(&state, 1, 0) > 0;
}

static int connect_device(struct outlet *outlet, struct error *err)
{
	if (outlet->waiting_fd < 0)
		outlet->waiting_fd = endpoint_open(&outlet->endpoint, O_WRONLY, err);
	if (outlet->waiting_fd < 0)
		return outlet->waiting_fd;
	if (!hung_up(outlet->waiting_fd))
		add_receiver(outlet, outlet->endpoint.name, TAKE_FD(outlet->waiting_fd));
	return 0;
}

static void drop_receiver(struct outlet *outlet, struct outbox **slot)
{
	struct context *context = outlet->push->context;
	__autoerror struct error err = {};
	struct outbox *outbox = *slot;
	u64 unsent = outbox_unsent(outbox);

	output_notice(context->output, "no longer pushing to %s", outbox->name);
	if (unsent)
		output_gap(context->output, "%s missed %" PRIu64 " pushed events: %s", outbox->name,
			   unsent,
			   outbox->error ? strerror(-outbox->error) :
					   "it reads too slowly; add a filter");
	if (outbox->error && outbox->error != -EPIPE && outlet->endpoint.kind == ENDPOINT_FILE) {
		error_set(&err, STATUS_FAILED, "cannot write %s: %s", outbox->name,
			  strerror(-outbox->error));
		context_fail(context, &err);
	}
	outbox_free(outbox);
	vec_swap_remove(&outlet->outboxes, slot);
}

static void tend(struct outlet *outlet, u64 progress_stamp)
{
	enum endpoint_kind kind = outlet->endpoint.kind;

	if (outlet->holds_old)
		return;
	for (size_t i = outlet->outboxes.len; i-- > 0;) {
		struct outbox *outbox = outlet->outboxes.at[i];

		/* An idle file should not grow. */
		if (progress_stamp && kind != ENDPOINT_FILE)
			outbox_add_progress(outbox, progress_stamp);
		if (kind == ENDPOINT_DEVICE && hung_up(outbox->fd))
			outbox->error = -ENOTCONN;
		outbox_write(outbox);
		if (outbox->error)
			drop_receiver(outlet, &outlet->outboxes.at[i]);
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
	vec_for_each(outlet, &push->outlets) {
		if ((*outlet)->endpoint.kind == ENDPOINT_DEVICE && !(*outlet)->outboxes.len)
			connect_device(*outlet, &retried);
		tend(*outlet, context->order.behind ? 0 : stamp);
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
static int open_outlets(struct push *push, struct error *err)
{
	static int (*const open_kind[])(struct outlet *, struct error *) = {
		[ENDPOINT_TCP] = open_listener,
		[ENDPOINT_DEVICE] = connect_device,
		[ENDPOINT_FILE] = open_file,
	};
	int r = 0;

	for (enum endpoint_kind kind = 0; kind < ARRAY_SIZE(open_kind); kind++)
		vec_for_each(outlet, &push->outlets)
			if (r == 0 && (*outlet)->endpoint.kind == kind)
				r = open_kind[kind](*outlet, err);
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
	r = timer_open(&push->tick, &context->loop, tick, err) ?: open_outlets(push, err);
	timer_start(&push->tick, TICK_NS);
	return r;
}

static void outlet_free(struct outlet *outlet)
{
	vec_for_each(outbox, &outlet->outboxes)
		outbox_free(*outbox);
	vec_free(&outlet->outboxes);
	listener_close(&outlet->listener);
	close_fd(&outlet->waiting_fd);
	writer_free(&outlet->greeting);
	free(outlet->endpoint.name);
	free(outlet);
}

void push_free(struct push *push)
{
	if (!push)
		return;
	timer_close(&push->tick);
	vec_for_each(outlet, &push->outlets)
		outlet_free(*outlet);
	vec_free(&push->outlets);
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
		if (unlikely(route->outlet->holds_old))
			discard_old(route->outlet);
		head.event = route->event;
		route->outlet->unheard += !route->outlet->outboxes.len;
		vec_for_each(outbox, &route->outlet->outboxes)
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
	vec_for_each(outlet, &push->outlets)
		vec_for_each(outbox, &(*outlet)->outboxes)
			outbox_add_loss(*outbox, &told);
}

/* Returns whether it is worth trying again. */
static bool write_and_wait(struct push *push)
{
	__autovec VEC(struct pollfd) waiting = {};

	vec_for_each(outlet, &push->outlets) {
		tend(*outlet, 0);
		vec_for_each(outbox, &(*outlet)->outboxes)
			if (!outbox_is_empty(*outbox))
				vec_push(&waiting, { (*outbox)->fd, POLLOUT });
	}
	return waiting.len && poll(waiting.at, waiting.len, LINGER_IDLE_MS) > 0;
}

void push_finish(struct push *push)
{
	u64 deadline_ns = monotonic_ns() + LINGER_NS;

	vec_for_each(outlet, &push->outlets) {
		if ((*outlet)->holds_old && context_command_never_ran(push->context))
			drop_receiver(*outlet, (*outlet)->outboxes.at);
		else if ((*outlet)->holds_old)
			discard_old(*outlet);
		vec_for_each(outbox, &(*outlet)->outboxes)
			outbox_add_end(*outbox);
	}
	while (write_and_wait(push) && monotonic_ns() < deadline_ns)
		continue;
	vec_for_each(each, &push->outlets) {
		struct outlet *outlet = *each;

		while (outlet->outboxes.len)
			drop_receiver(outlet, outlet->outboxes.at);
		if (outlet->unheard)
			output_warn(push->context->output,
				    "%" PRIu64 " events were not pushed, as %s had no receiver",
				    outlet->unheard, outlet->endpoint.name);
	}
}

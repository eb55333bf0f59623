// SPDX-License-Identifier: GPL-2.0-only
#include "http/agent.h"

#include "core/device_metrics.h"
#include "http/http_server.h"
#include "core/self_usage.h"
#include "report/metrics.h"
#include "cli/cmdline.h"
#include "export/http_address.h"
#include "export/profile.h"

#define METRICS_PATH "/metrics"
#define PROFILE_PATH "/debug/pprof/profile"

#define DEFAULT_MAX_SERIES 10000
#define DEFAULT_PROFILE_NS (30 * NSEC_PER_SEC)
#define MAX_PROFILE_S 300
#define MAX_PULLS 4

/* A request for a profile, while that is being taken. */
struct pull {
	struct agent *agent;
	struct http_request *request; /* NULL while the slot is free */
	struct profile *profile;
	struct timer over;
	struct watch client;
};

struct agent {
	struct context *context;
	struct device *device;
	union http_address address;
	bool port_was_chosen;
	u64 started_wall_ns;
	struct http_server *server;
	struct pull pulls[MAX_PULLS];
};

static void write_process_metrics(const struct agent *agent, struct writer *out)
{
	struct self_usage usage = self_usage_now();

	metric_write(out, "process_cpu_seconds_total", "CPU time of kscope itself",
		     (double)(usage.user_ns + usage.system_ns) / NSEC_PER_SEC);
	metric_write(out, "process_resident_memory_bytes", "Resident memory of kscope itself",
		     (double)MAX(proc_status(getpid(), "VmRSS"), 0) * 1024);
	metric_write(out, "process_start_time_seconds", "When the run began, since the epoch",
		     (double)agent->started_wall_ns / NSEC_PER_SEC);
}

static void get_metrics(struct agent *agent, struct http_request *request)
{
	__cleanup(writer_free) struct writer body = {};

	context_drain(agent->context);
	metrics_write(agent->context->output->metrics, &body);
	device_write_metrics(agent->device, &body);
	write_process_metrics(agent, &body);
	http_reply(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &body);
}

static void end_pull(struct pull *pull)
{
	watch_remove(&pull->client);
	timer_start(&pull->over, 0);
	exporting_end_excerpt(pull->agent->context->exporting, TAKE(pull->profile));
	pull->request = NULL;
}

static void send_profile(struct pull *pull)
{
	struct context *context = pull->agent->context;
	__cleanup(writer_free) struct writer body = {};

	profile_write_pprof(pull->profile, event_clock_now(&context->clock), &body);
	http_reply(pull->request, MHD_HTTP_OK, "application/octet-stream", &body);
	end_pull(pull);
}

static void pull_over(struct timer *timer, u64 periods)
{
	struct pull *pull = container_of(timer, struct pull, over);

	context_drain(pull->agent->context);
	send_profile(pull);
}

static void client_left(struct watch *watch)
{
	struct pull *pull = container_of(watch, struct pull, client);

	http_reply_text(pull->request, MHD_HTTP_BAD_REQUEST,
			"keep the connection open until the profile is done\n");
	end_pull(pull);
}

static void begin_pull(struct pull *pull, struct http_request *request, u64 duration_ns)
{
	struct context *context = pull->agent->context;

	/* What the rings hold now is older than the request. */
	context_drain(context);
	pull->request = request;
	pull->profile = exporting_begin_excerpt(context->exporting, &context->clock);
	watch_add(&pull->client, &context->loop, http_defer(request), EPOLLRDHUP, client_left);
	timer_start(&pull->over, duration_ns);
}

static struct pull *free_pull(struct agent *agent)
{
	for (size_t i = 0; i < MAX_PULLS; i++)
		if (!agent->pulls[i].request)
			return &agent->pulls[i];
	return NULL;
}

static void get_profile(struct agent *agent, struct http_request *request)
{
	const char *seconds = http_argument(request, "seconds");
	struct pull *pull = free_pull(agent);
	__autoerror struct error ignored = {};
	u64 duration_ns = DEFAULT_PROFILE_NS;

	if (!agent->context->has_exports || !agent->context->machine->stacks)
		http_reply_text(request, MHD_HTTP_NOT_FOUND,
				"this run takes no stacks; start kscope with -g\n");
	else if (seconds && (parse_time(seconds, NSEC_PER_SEC, &duration_ns, &ignored) < 0 ||
			     !duration_ns || duration_ns > MAX_PROFILE_S * NSEC_PER_SEC))
		http_reply_text(request, MHD_HTTP_BAD_REQUEST,
				"seconds must be a number above 0, and at most %d\n",
				MAX_PROFILE_S);
	else if (!pull)
		http_reply_text(request, MHD_HTTP_TOO_MANY_REQUESTS,
				"%d profiles are being taken; try again later\n", MAX_PULLS);
	else
		begin_pull(pull, request, duration_ns);
}

static void answer(void *agent, struct http_request *request, const char *method, const char *path)
{
	if (!http_only_reads(method))
		http_reply_text(request, MHD_HTTP_METHOD_NOT_ALLOWED, "kscope is read-only\n");
	else if (streq(path, METRICS_PATH))
		get_metrics(agent, request);
	else if (streq(path, PROFILE_PATH))
		get_profile(agent, request);
	else
		http_reply_text(request, streq(path, "/") ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
				"kscope serves " METRICS_PATH " and " PROFILE_PATH "?seconds=N\n");
}

static const char *remedy(int code)
{
	switch (code) {
	case -EADDRINUSE:
		return "; choose another port, or 0 for a free one";
	case -EADDRNOTAVAIL:
		return "; give an address of this machine";
	case -EACCES:
		return "; choose a port above 1023";
	default:
		return "";
	}
}

static int open_server(struct agent *agent, struct error *err)
{
	__cleanup(writer_free) struct writer address = {};
	int fd = http_listen(&agent->address);

	if (fd >= 0)
		return http_server_open(&agent->context->loop, fd, answer, agent, &agent->server,
					err);
	http_address_write(&agent->address, &address);
	return error_system(err, fd, "cannot listen on %s: %s%s", writer_text(&address),
			    strerror(-fd), remedy(fd));
}

int agent_open(struct context *context, const struct cmdline *cmdline, struct device *device,
	       struct agent **opened, struct error *err)
{
	const struct common_options *options = &cmdline->options;
	struct agent *agent;
	int r = 0;

	if (!cmdline_listens(cmdline))
		return options->max_series ?
			       error_usage(err,
					   "--max-series limits what --listen serves; add that") :
			       0;
	*opened = agent = NEW(struct agent);
	/* Both families keep the port in the same place. */
	*agent = (struct agent){
		.context = context,
		.device = device,
		.address = options->listen,
		.port_was_chosen = !options->listen.v4.sin_port,
		.started_wall_ns = clock_ns(CLOCK_REALTIME),
	};
	context->output->metrics = metrics_new(options->max_series ?: DEFAULT_MAX_SERIES);
	for (size_t i = 0; r == 0 && i < MAX_PULLS; i++) {
		agent->pulls[i].agent = agent;
		r = timer_open(&agent->pulls[i].over, &context->loop, pull_over, err);
	}
	return r ?: open_server(agent, err);
}

void agent_announce(const struct agent *agent)
{
	__cleanup(writer_free) struct writer address = {};

	if (!agent)
		return;
	http_address_write(&agent->address, &address);
	(agent->port_was_chosen ? output_say : output_hint)(
		agent->context->output, "listening on http://%s", writer_text(&address));
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	for (size_t i = 0; i < MAX_PULLS; i++) {
		if (agent->pulls[i].request)
			send_profile(&agent->pulls[i]);
		timer_close(&agent->pulls[i].over);
	}
	http_server_free(agent->server);
	metrics_free(TAKE(agent->context->output->metrics));
	free(agent);
}

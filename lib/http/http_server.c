// SPDX-License-Identifier: GPL-2.0-only
#include "http/http_server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <strings.h>

#include "stream/listener.h"

struct http_request {
	struct http_server *server;
	struct MHD_Connection *connection;
	int fd;
	bool deferred, evicted;
	unsigned int status; /* 0 until there is a reply */
	struct MHD_Response *response;
};

struct http_server {
	struct http_api api;
	struct MHD_Daemon *daemon;
	struct listener listener;
	struct watch sockets;
	struct timer timeout;
	http_answer_fn *answer;
	void *arg;
	VEC(struct http_request *) requests; /* oldest first */
};

static void run_daemon(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;

	server->api.MHD_run(server->daemon);
	/* With 0, it has work left that no descriptor will announce. */
	if (server->api.MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
		timer_start(&server->timeout, wait_ms * NSEC_PER_MSEC ?: NSEC_PER_USEC);
	else
		timer_start(&server->timeout, 0);
}

static void sockets_ready(struct watch *watch)
{
	run_daemon(container_of(watch, struct http_server, sockets));
}

static void timeout_due(struct timer *timer, u64 periods)
{
	run_daemon(container_of(timer, struct http_server, timeout));
}

static void client_came(struct listener *listener, int fd, const union socket_address *peer)
{
	struct http_server *server = container_of(listener, struct http_server, listener);

	/* It closes the socket if it fails. */
	server->api.MHD_add_connection(server->daemon, fd, &peer->any, sizeof(*peer));
	run_daemon(server);
}

static void make_room(struct http_server *server)
{
	struct http_request *oldest = NULL;
	unsigned int open = 0;

	vec_for_each(request, &server->requests) {
		if ((*request)->evicted)
			continue;
		open++;
		if (!oldest && !(*request)->deferred)
			oldest = *request;
	}
	if (open < HTTP_MAX_CONNECTIONS || !oldest)
		return;
	/* The daemon sees the hang-up, and closes it. */
	shutdown(oldest->fd, SHUT_RDWR);
	oldest->evicted = true;
}

static struct http_request *request_new(struct http_server *server,
					struct MHD_Connection *connection)
{
	struct http_request *request = NEW(struct http_request);
	const union MHD_ConnectionInfo *info =
		server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);

	make_room(server);
	*request = (struct http_request){ server, connection, info->connect_fd };
	vec_push(&server->requests, request);
	return request;
}

static void request_free(struct http_request *request)
{
	struct http_server *server = request->server;
	size_t kept = 0;

	vec_for_each(each, &server->requests)
		if (*each != request)
			server->requests.at[kept++] = *each;
	server->requests.len = kept;
	if (request->response)
		server->api.MHD_destroy_response(request->response);
	free(request);
}

static void connection_changed(void *server, struct MHD_Connection *connection, void **request,
			       enum MHD_ConnectionNotificationCode change)
{
	if (change == MHD_CONNECTION_NOTIFY_STARTED)
		*request = request_new(server, connection);
	else
		request_free(*request);
}

const char *http_argument(struct http_request *request, const char *name)
{
	return request->server->api.MHD_lookup_connection_value(request->connection,
								MHD_GET_ARGUMENT_KIND, name);
}

int http_defer(struct http_request *request)
{
	request->deferred = true;
	request->server->api.MHD_suspend_connection(request->connection);
	return request->fd;
}

void http_reply_header(struct http_request *request, const char *name, const char *value)
{
	if (request->response)
		request->server->api.MHD_add_response_header(request->response, name, value);
}

/* Without a @response, the connection is closed. */
static void reply(struct http_request *request, unsigned int status, const char *type,
		  struct MHD_Response *response)
{
	request->response = response;
	request->status = status;
	http_reply_header(request, "Content-Type", type);
	http_reply_header(request, "X-Content-Type-Options", "nosniff");
	http_reply_header(request, "Allow", "GET, HEAD");
	http_reply_header(request, "Connection", "close");
	if (!request->deferred)
		return;
	request->deferred = false;
	request->server->api.MHD_resume_connection(request->connection);
	timer_start(&request->server->timeout, NSEC_PER_USEC);
}

void http_reply(struct http_request *request, unsigned int status, const char *type,
		struct writer *body)
{
	struct MHD_Response *response = request->server->api.MHD_create_response_from_buffer(
		body->len, body->buf, MHD_RESPMEM_MUST_FREE);

	if (response)
		*body = (struct writer){};
	reply(request, status, type, response);
}

void http_reply_file(struct http_request *request, const char *type, int fd, u64 size)
{
	__autoclose int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct MHD_Response *response =
		copy < 0 ? NULL : request->server->api.MHD_create_response_from_fd64(size, copy);

	if (response)
		TAKE_FD(copy);
	reply(request, MHD_HTTP_OK, type, response);
}

void http_reply_text(struct http_request *request, unsigned int status, const char *format, ...)
{
	__cleanup(writer_free) struct writer body = {};
	va_list args;

	va_start(args, format);
	writer_vprintf(&body, format, args);
	va_end(args);
	http_reply(request, status, "text/plain; charset=utf-8", &body);
}

/* Any port will do, since ssh may forward another. */
static bool names_loopback(const char *host)
{
	bool v6 = *host == '[';
	__autofree char *name = xstrndup(host + v6, strcspn(host + v6, v6 ? "]" : ":"));
	union socket_address address = { .any.sa_family = v6 ? AF_INET6 : AF_INET };
	void *ip = v6 ? (void *)&address.v6.sin6_addr : &address.v4.sin_addr;

	return !strcasecmp(name, "localhost") || (inet_pton(address.any.sa_family, name, ip) == 1 &&
						  socket_address_is_loopback(&address));
}

/* A web page can point its own name at 127.0.0.1, and then read the replies. Its Host shows that. */
static void route(struct http_request *request, const char *method, const char *path)
{
	struct http_server *server = request->server;
	const char *host = server->api.MHD_lookup_connection_value(request->connection,
								   MHD_HEADER_KIND, "Host");

	if (server->listener.on_loopback && host && !names_loopback(host))
		http_reply_text(request, MHD_HTTP_FORBIDDEN,
				"kscope listens on loopback; ask for localhost or 127.0.0.1\n");
	else
		server->answer(server->arg, request, method, path);
}

/* Called once the headers are in, and again when a deferred request is resumed. */
static enum MHD_Result handle(void *arg, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **unused)
{
	struct http_server *server = arg;
	struct http_request *request =
		server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	if (*upload_size)
		return MHD_NO;
	if (!request->status && !request->deferred)
		route(request, method, path);
	if (request->deferred)
		return MHD_YES;
	if (!request->response)
		return MHD_NO;
	return server->api.MHD_queue_response(connection, request->status, request->response);
}

static int start_daemon(struct http_server *server, struct loop *loop, struct error *err)
{
	const union MHD_DaemonInfo *info;
	int r;

	/* Its own limit leaves room for the evicted connections that it has yet to close. */
	server->daemon = server->api.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
		handle, server, MHD_OPTION_CONNECTION_LIMIT, 2 * HTTP_MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTP_MAX_REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_TIMEOUT_S, MHD_OPTION_NOTIFY_CONNECTION,
		connection_changed, server, MHD_OPTION_END);
	if (!server->daemon)
		return error_system(err, -errno, "cannot start the server: %m");
	info = server->api.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
	r = watch_add(&server->sockets, loop, info->epoll_fd, EPOLLIN, sockets_ready);
	return r < 0 ? error_system(err, r, "cannot watch the server: %s", strerror(-r)) : 0;
}

int http_server_open(struct loop *loop, int fd, http_answer_fn *answer, void *arg,
		     struct http_server **opened, struct error *err)
{
	struct http_server *server = NEW(struct http_server);
	__autoclose int listener = fd;
	int r;

	*server = (struct http_server){ .answer = answer, .arg = arg };
	r = http_api_load(&server->api, err);
	r = r ?: timer_open(&server->timeout, loop, timeout_due, err);
	r = r ?: start_daemon(server, loop, err);
	r = r ?: listener_open(&server->listener, loop, TAKE_FD(listener), client_came, err);
	if (r < 0)
		http_server_free(server);
	else
		*opened = server;
	return r;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	listener_close(&server->listener);
	watch_remove(&server->sockets);
	if (server->daemon) {
		/* Sends as much of the last replies as the sockets take at once. */
		server->api.MHD_run(server->daemon);
		server->api.MHD_stop_daemon(server->daemon);
	}
	timer_close(&server->timeout);
	vec_free(&server->requests);
	free(server);
}

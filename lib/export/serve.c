// SPDX-License-Identifier: GPL-2.0-only
#include "export/serve.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/signals.h"
#include "export/http.h"

#define FIRST_PORT 3000
#define LAST_PORT 3099
#define MAX_CONNECTIONS 64U
#define IDLE_TIMEOUT_S 30U

struct server {
	struct http_api http;
	char token[33];
	char url[64];
	struct MHD_Response *profile, *preflight, *refusal;
};

static int choose_url(struct server *server, struct error *err)
{
	u64 secret[2];

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return error_system(err, -errno, "--serve: cannot make a token: %m");
	snprintf(server->token, sizeof(server->token), "%016" PRIx64 "%016" PRIx64, secret[0],
		 secret[1]);
	snprintf(server->url, sizeof(server->url), "/%s/profile.json", server->token);
	return 0;
}

static int prepare_responses(struct server *server, const char *path, struct error *err)
{
	__autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	char magic[2] = {};

	if (fd < 0 || fstat(fd, &status) || pread(fd, magic, sizeof(magic), 0) < 0)
		return error_system(err, -errno, "--serve: cannot read %s: %m", path);
	server->profile = server->http.MHD_create_response_from_fd64(status.st_size, TAKE_FD(fd));
	server->preflight =
		server->http.MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
	server->refusal =
		server->http.MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
	if (!server->profile || !server->preflight || !server->refusal)
		return error_system(err, -ENOMEM, "--serve: out of memory");

	server->http.MHD_add_response_header(server->profile, "Content-Type", "application/json");
	server->http.MHD_add_response_header(server->profile, "Access-Control-Allow-Origin", "*");
	if (memcmp(magic, "\x1f\x8b", sizeof(magic)) == 0)
		server->http.MHD_add_response_header(server->profile, "Content-Encoding", "gzip");
	server->http.MHD_add_response_header(server->preflight, "Access-Control-Allow-Origin", "*");
	server->http.MHD_add_response_header(server->preflight, "Access-Control-Allow-Methods",
					     "GET, HEAD");
	server->http.MHD_add_response_header(server->preflight, "Access-Control-Allow-Headers",
					     "*");
	/* Chromium asks before it lets a public page reach the loopback address. */
	server->http.MHD_add_response_header(server->preflight,
					     "Access-Control-Allow-Private-Network", "true");
	return 0;
}

static void release_responses(struct server *server)
{
	struct MHD_Response *all[] = { server->profile, server->preflight, server->refusal };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i])
			server->http.MHD_destroy_response(all[i]);
}

/* Takes as long however much of a guess is right. */
static bool is_secret_url(const struct server *server, const char *url)
{
	size_t len = strlen(server->url);
	char difference = 0;

	if (strlen(url) != len)
		return false;
	for (size_t i = 0; i < len; i++)
		difference |= url[i] ^ server->url[i];
	return !difference;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **request)
{
	const struct server *server = context;

	if (!is_secret_url(server, url))
		return server->http.MHD_queue_response(connection, MHD_HTTP_NOT_FOUND,
						       server->refusal);
	if (streq(method, "OPTIONS"))
		return server->http.MHD_queue_response(connection, MHD_HTTP_NO_CONTENT,
						       server->preflight);
	if (http_only_reads(method))
		return server->http.MHD_queue_response(connection, MHD_HTTP_OK, server->profile);
	return server->http.MHD_queue_response(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
					       server->refusal);
}

static int listen_on(int port)
{
	union http_address address = http_loopback(port);

	return http_listen(&address);
}

static void wait_for_signal(void)
{
	sigset_t signals = ending_signals();
	int received;

	sigwait(&signals, &received);
}

static int run(struct server *server, struct writer *announce, struct error *err)
{
	struct MHD_Daemon *daemon;
	int port = FIRST_PORT, fd;

	while ((fd = listen_on(port)) == -EADDRINUSE && port < LAST_PORT)
		port++;
	if (fd < 0)
		return error_system(err, fd,
				    "--serve: cannot listen on 127.0.0.1, ports %d to %d: %s",
				    FIRST_PORT, LAST_PORT, strerror(-fd));
	/* The daemon owns the socket from here, even if it fails. */
	daemon = server->http.MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
		MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
	if (!daemon)
		return error_system(err, -errno, "--serve: cannot start the server: %m");

	writer_printf(announce,
		      "Serving http://127.0.0.1:%d%s until Ctrl-C. Open:\n"
		      "https://profiler.firefox.com/from-url/"
		      "http%%3A%%2F%%2F127.0.0.1%%3A%d%%2F%s%%2Fprofile.json\n",
		      port, server->url, port, server->token);
	writer_sync(announce);
	wait_for_signal();
	server->http.MHD_stop_daemon(daemon);
	return 0;
}

int serve_profile(const char *path, struct writer *announce, struct error *err)
{
	__cleanup(release_responses) struct server server = {};
	int ret = http_api_load(&server.http, err) ?: choose_url(&server, err);

	if (!ret)
		ret = prepare_responses(&server, path, err);
	return ret ?: run(&server, announce, err);
}

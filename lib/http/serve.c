// SPDX-License-Identifier: GPL-2.0-only
#include "http/serve.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/signals.h"
#include "export/http_address.h"
#include "http/http_server.h"

#define FIRST_PORT 3000
#define LAST_PORT 3099

struct server {
	struct loop loop;
	struct http_server *http;
	struct watch signals;
	bool stopped;

	char token[33];
	char url[64];
	int fd;
	u64 size_bytes;
	bool gzipped;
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

static int open_profile(struct server *server, const char *path, struct error *err)
{
	struct stat status;
	char magic[2] = {};

	server->fd = trusted_open(path, O_RDONLY | O_NONBLOCK);
	if (server->fd < 0)
		return error_system(err, server->fd, "--serve: cannot read %s: %s", path,
				    trusted_strerror(server->fd));
	if (fstat(server->fd, &status) || pread(server->fd, magic, sizeof(magic), 0) < 0)
		return error_system(err, -errno, "--serve: cannot read %s: %m", path);
	server->size_bytes = status.st_size;
	server->gzipped = memcmp(magic, "\x1f\x8b", sizeof(magic)) == 0;
	return 0;
}

/* Compares in constant time. */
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

static void reply_empty(struct http_request *request, unsigned int status)
{
	http_reply(request, status, "text/plain", &(struct writer){});
}

static void answer(void *arg, struct http_request *request, const char *method, const char *url)
{
	const struct server *server = arg;

	if (!is_secret_url(server, url)) {
		reply_empty(request, MHD_HTTP_NOT_FOUND);
		return;
	}
	if (streq(method, "OPTIONS")) {
		reply_empty(request, MHD_HTTP_NO_CONTENT);
		http_reply_header(request, "Access-Control-Allow-Methods", "GET, HEAD");
		http_reply_header(request, "Access-Control-Allow-Headers", "*");
		/* Chromium asks before it lets a public page reach the loopback address. */
		http_reply_header(request, "Access-Control-Allow-Private-Network", "true");
	} else if (http_only_reads(method)) {
		http_reply_file(request, "application/json", server->fd, server->size_bytes);
		if (server->gzipped)
			http_reply_header(request, "Content-Encoding", "gzip");
	} else {
		reply_empty(request, MHD_HTTP_METHOD_NOT_ALLOWED);
	}
	http_reply_header(request, "Access-Control-Allow-Origin", "*");
}

static int listen_on(int port)
{
	union http_address address = http_loopback(port);

	return http_listen(&address);
}

static void signal_came(struct watch *watch)
{
	struct signalfd_siginfo info;

	container_of(watch, struct server, signals)->stopped =
		read(watch->fd, &info, sizeof(info)) > 0;
}

static int run(struct server *server, struct writer *announce, struct error *err)
{
	sigset_t ending = ending_signals();
	__autoclose int signals = signalfd(-1, &ending, SFD_NONBLOCK | SFD_CLOEXEC);
	int r = signals < 0 ?
			-errno :
			watch_add(&server->signals, &server->loop, signals, EPOLLIN, signal_came);
	int port = FIRST_PORT, fd;

	if (r < 0)
		return error_system(err, r, "--serve: cannot watch for signals: %s", strerror(-r));
	while ((fd = listen_on(port)) == -EADDRINUSE && port < LAST_PORT)
		port++;
	if (fd < 0)
		return error_system(err, fd,
				    "--serve: cannot listen on 127.0.0.1, ports %d to %d: %s",
				    FIRST_PORT, LAST_PORT, strerror(-fd));
	r = http_server_open(&server->loop, fd, answer, server, &server->http, err);
	if (r < 0)
		return r;

	writer_printf(announce,
		      "Serving http://127.0.0.1:%d%s until Ctrl-C. Open:\n"
		      "https://profiler.firefox.com/from-url/"
		      "http%%3A%%2F%%2F127.0.0.1%%3A%d%%2F%s%%2Fprofile.json\n",
		      port, server->url, port, server->token);
	writer_sync(announce);
	while (!server->stopped)
		loop_step(&server->loop);
	http_server_free(server->http);
	return 0;
}

int serve_profile(const char *path, struct writer *announce, struct error *err)
{
	struct server server = { .fd = -1 };
	int r = loop_open(&server.loop, err);

	if (r < 0)
		return r;
	r = choose_url(&server, err) ?: open_profile(&server, path, err);
	r = r ?: run(&server, announce, err);
	close_fd(&server.fd);
	loop_close(&server.loop);
	return r;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "event/endpoint.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

#include <kscope/files.h>

#define CONNECT_TIMEOUT_S 5
#define BACKLOG 16

bool socket_address_is_loopback(const union socket_address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *socket_address_name(const union socket_address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return xasprintf("[%s]:%u",
				 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
				 ntohs(address->v6.sin6_port));
	return xasprintf("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
}

static bool parse_host(char *host, u16 port, union socket_address *address)
{
	size_t len = strlen(host);

	if (host[0] == '[' && host[len - 1] == ']') {
		host[len - 1] = '\0';
		address->v6 = (struct sockaddr_in6){ AF_INET6, htons(port) };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	return !len || streq(host, "localhost") ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static int parse_path(const char *text, struct endpoint *endpoint, struct error *err)
{
	struct in_addr ip;
	struct stat status;
	bool exists = stat(text, &status) == 0;

	if (!exists && (inet_pton(AF_INET, text, &ip) == 1 || streq(text, "localhost")))
		return error_usage(err, "%s lacks a port; write %s:PORT", text, text);
	/* A mistyped device must not become a file. */
	if (exists ? S_ISCHR(status.st_mode) :
		     skip_prefix(text, "/dev/") && !skip_prefix(text, "/dev/shm/"))
		endpoint->kind = ENDPOINT_DEVICE;
	else
		endpoint->kind = ENDPOINT_FILE;
	endpoint->name = xstrdup(text);
	return 0;
}

static int parse_endpoint(const char *text, struct endpoint *endpoint, struct error *err)
{
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	__autofree char *host = xstrndup(text, colon ? colon - text : 0);
	unsigned long port = strtoul(digits, NULL, 10);

	if (!*text)
		return error_usage(err, "an entry is empty; give [IP:]PORT, a device or a file");
	if (!*digits || digits[strspn(digits, "0123456789")] || strchr(text, '/'))
		return parse_path(text, endpoint, err);
	if (port > UINT16_MAX)
		return error_usage(err, "the port %s is over %d; for a file, write \"./%s\"",
				   digits, UINT16_MAX, text);
	if (!parse_host(host, port, &endpoint->address))
		return error_usage(err,
				   "%s is not a numeric address, such as 192.0.2.1:%lu or "
				   "[::1]:%lu; for a file, write \"./%s\"",
				   text, port, port, text);
	endpoint->name = socket_address_name(&endpoint->address);
	return 0;
}

static void add_once(endpoint_vec *endpoints, struct endpoint endpoint)
{
	vec_for_each(known, endpoints) {
		if (streq(known->name, endpoint.name)) {
			free(endpoint.name);
			return;
		}
	}
	vec_push(endpoints, endpoint);
}

int endpoints_parse(const char *list, endpoint_vec *endpoints, struct error *err)
{
	__autofree char *copy = xstrdup(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		struct endpoint endpoint = { ENDPOINT_TCP };
		int r = parse_endpoint(item + strspn(item, " "), &endpoint, err);

		if (r < 0)
			return r;
		add_once(endpoints, endpoint);
	}
	return 0;
}

void endpoints_of(const struct event *event, enum attribute_id id, endpoint_vec *endpoints)
{
	__autoerror struct error checked_before = {};

	vec_for_each(attribute, &event->attributes)
		if (attribute->id == id)
			endpoints_parse(attribute->value, endpoints, &checked_before);
}

void endpoints_free(endpoint_vec *endpoints)
{
	vec_for_each(endpoint, endpoints)
		free(endpoint->name);
	vec_free(endpoints);
}

int endpoint_listen(struct endpoint *endpoint, struct error *err)
{
	struct sockaddr *address = &endpoint->address.any;
	__autoclose int fd =
		socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(endpoint->address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, address, len) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, address, &len) < 0)
		return error_system(err, -errno,
				    "cannot listen on %s: %m; choose another address or port",
				    endpoint->name);
	free(endpoint->name);
	endpoint->name = socket_address_name(&endpoint->address);
	return TAKE_FD(fd);
}

int endpoint_connect(const struct endpoint *endpoint, struct error *err)
{
	__autoclose int fd = socket(endpoint->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval timeout = { CONNECT_TIMEOUT_S };
	int code;

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
	    connect(fd, &endpoint->address.any, sizeof(endpoint->address)) == 0 &&
	    fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
		return TAKE_FD(fd);
	code = errno == EINPROGRESS ? ETIMEDOUT : errno;
	return error_system(err, -code, "cannot connect to %s: %s; start the end that pushes first",
			    endpoint->name, strerror(code));
}

int endpoint_open(const struct endpoint *endpoint, int flags, struct error *err)
{
	int fd = trusted_open(endpoint->name, flags | O_NONBLOCK);
	struct termios settings;

	if (fd < 0)
		return error_system(err, fd, "cannot open %s: %s%s", endpoint->name,
				    trusted_strerror(fd),
				    fd == -ENXIO      ? "; start the end that reads it first" :
				    fd == -EUNTRUSTED ? "; name a file of your own" :
							"");
	/* Our own terminal has to keep its Ctrl-C. */
	if (tcgetsid(fd) == getsid(0)) {
		close(fd);
		return error_usage(err, "%s is this terminal; name a file or another device",
				   endpoint->name);
	}
	if (tcgetattr(fd, &settings) == 0) {
		cfmakeraw(&settings);
		tcsetattr(fd, TCSANOW, &settings);
	}
	return fd;
}

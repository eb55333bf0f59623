// SPDX-License-Identifier: GPL-2.0-only
#include "export/http_address.h"

#include <arpa/inet.h>

#define BACKLOG 64

union http_address http_loopback(u16 port)
{
	return (union http_address){ .v4 = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } } };
}

static int parse_host(char *host, u16 port, union http_address *address, struct error *err)
{
	size_t len = strlen(host);

	*address = http_loopback(port);
	if (!len || streq(host, "localhost") || inet_pton(AF_INET, host, &address->v4.sin_addr) > 0)
		return 0;
	if (host[0] == '[' && host[len - 1] == ']') {
		__autofree char *inner = xstrndup(host + 1, len - 2);

		address->v6 = (struct sockaddr_in6){ AF_INET6, htons(port) };
		if (inet_pton(AF_INET6, inner, &address->v6.sin6_addr) > 0)
			return 0;
	}
	return error_usage(err,
			   "'%s' is not an IP address; give one such as 10.0.0.5 or [::1], "
			   "0.0.0.0 for all of them, or only the port for loopback",
			   host);
}

int http_address_parse(const char *text, void *address, struct error *err)
{
	const char *bare = skip_prefix(text, "http://") ?: text, *colon = strrchr(bare, ':');
	const char *digits = colon ? colon + 1 : bare;
	__autofree char *host = xstrndup(bare, colon ? colon - bare : 0);
	unsigned long port = strtoul(digits, NULL, 10);

	if (((union http_address *)address)->any.sa_family != AF_UNSPEC)
		return error_usage(err, "there is one listener; give one address");
	if (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX)
		return error_usage(err,
				   "'%s' does not end in a port from 0 to 65535; give PORT or "
				   "IP:PORT, such as 9464 or 0.0.0.0:9464",
				   text);
	return parse_host(host, port, address, err);
}

void http_address_write(const union http_address *address, struct writer *out)
{
	char ip[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		writer_printf(out, "[%s]:%u",
			      inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof(ip)),
			      ntohs(address->v6.sin6_port));
	else
		writer_printf(out, "%s:%u",
			      inet_ntop(AF_INET, &address->v4.sin_addr, ip, sizeof(ip)),
			      ntohs(address->v4.sin_port));
}

int http_listen(union http_address *address)
{
	int family = address->any.sa_family;
	__autoclose int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address->any, size) || listen(fd, BACKLOG) ||
	    getsockname(fd, &address->any, &size))
		return -errno;
	return TAKE_FD(fd);
}

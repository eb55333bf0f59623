/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a server listens. */
#pragma once

#include <kscope/options.h>

union http_address http_loopback(u16 port);
/* PORT, IP:PORT or [IPV6]:PORT into a union http_address. Without an IP, it is 127.0.0.1. */
int http_address_parse(const char *text, void *address, struct error *err);
/* As in a URL: "127.0.0.1:80", "[::1]:80". */
void http_address_write(const union http_address *address, struct writer *out);

/* Returns a non-blocking socket, or a negative errno. A port of 0 becomes the one that it got. */
int http_listen(union http_address *address);

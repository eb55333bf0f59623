/* SPDX-License-Identifier: GPL-2.0-only */
/* Where push= and pull= lead: a TCP address, a character device, or a file. */
#pragma once

#include <netinet/in.h>

#include <kscope/event.h>

enum endpoint_kind { ENDPOINT_TCP, ENDPOINT_DEVICE, ENDPOINT_FILE };

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct endpoint {
	enum endpoint_kind kind;
	char *name; /* the path, or the address in full */
	union socket_address address;
};

typedef VEC(struct endpoint) endpoint_vec;

/* Appends those of a comma list, except any that is there already. */
int endpoints_parse(const char *list, endpoint_vec *endpoints, struct error *err);
/* Those of each push= or pull= of @event. */
void endpoints_of(const struct event *event, enum attribute_id id, endpoint_vec *endpoints);
void endpoints_free(endpoint_vec *endpoints);

/* Each returns a descriptor that never blocks. This one renames port 0 to the port that it got. */
int endpoint_listen(struct endpoint *endpoint, struct error *err);
int endpoint_connect(const struct endpoint *endpoint, struct error *err);
/* For a path. A terminal is made to pass every byte as it is. */
int endpoint_open(const struct endpoint *endpoint, int flags, struct error *err);

bool socket_address_is_loopback(const union socket_address *address);
/* Free it. */
char *socket_address_name(const union socket_address *address);

/* SPDX-License-Identifier: GPL-2.0-only */
/* A listening TCP socket in a loop. */
#pragma once

#include "base/loop.h"
#include "event/endpoint.h"

struct listener;

/* Takes over @fd, which never blocks. */
typedef void listener_accept_fn(struct listener *listener, int fd,
				const union socket_address *peer);

/* Embed it, and find the outer object with container_of(). Starts as zeroes. */
struct listener {
	struct watch socket;
	struct timer rest;
	listener_accept_fn *accepted;
	bool on_loopback;
};

/* Takes over the listening socket @fd, even if it fails. */
int listener_open(struct listener *listener, struct loop *loop, int fd,
		  listener_accept_fn *accepted, struct error *err);
void listener_close(struct listener *listener);

/* Whose socket on this machine is at the other end of @fd. Fails if that is closed already. */
int listener_peer_user(int fd, const union socket_address *peer, uid_t *user);

// SPDX-License-Identifier: GPL-2.0-only
#include "stream/listener.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#define REST_NS (10 * NSEC_PER_MSEC)

static void client_waits(struct watch *watch)
{
	struct listener *listener = container_of(watch, struct listener, socket);
	union socket_address peer = {};
	int fd = accept4(watch->fd, &peer.any, &(socklen_t){ sizeof(peer) },
			 SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		listener->accepted(listener, fd, &peer);
		return;
	}
	/* Without a descriptor for the client, the socket stays ready, and the loop would spin. */
	watch_change(watch, 0);
	timer_start(&listener->rest, REST_NS);
}

static void rest_over(struct timer *timer, u64 periods)
{
	timer_start(timer, 0);
	watch_change(&container_of(timer, struct listener, rest)->socket, EPOLLIN);
}

int listener_open(struct listener *listener, struct loop *loop, int fd,
		  listener_accept_fn *accepted, struct error *err)
{
	union socket_address own = {};
	int r = watch_adopt(&listener->socket, loop, fd, client_waits);

	if (r == 0 && getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) < 0)
		r = -errno;
	if (r < 0)
		return error_system(err, r, "cannot wait for clients: %s", strerror(-r));
	listener->accepted = accepted;
	listener->on_loopback = socket_address_is_loopback(&own);
	return timer_open(&listener->rest, loop, rest_over, err);
}

void listener_close(struct listener *listener)
{
	timer_close(&listener->rest);
	watch_remove(&listener->socket);
}

static void copy_ip(const union socket_address *address, __be32 *ip)
{
	if (address->any.sa_family == AF_INET6)
		memcpy(ip, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
	else
		*ip = address->v4.sin_addr.s_addr;
}

/* TCP has no SO_PEERCRED, but the kernel describes any socket whose two addresses are given. */
int listener_peer_user(int fd, const union socket_address *peer, uid_t *user)
{
	__autoclose int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct {
		struct nlmsghdr head;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		{ peer->any.sa_family, IPPROTO_TCP,
		  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr head;
		union {
			struct inet_diag_msg socket;
			struct nlmsgerr failure;
		};
	} reply;
	union socket_address own = {};

	if (diag < 0 || getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }))
		return -errno;
	/* Both families keep the port in the same place. */
	request.body.id.idiag_sport = peer->v4.sin_port;
	request.body.id.idiag_dport = own.v4.sin_port;
	copy_ip(peer, request.body.id.idiag_src);
	copy_ip(&own, request.body.id.idiag_dst);
	if (send(diag, &request, sizeof(request), 0) < 0 ||
	    recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return -errno;
	if (reply.head.nlmsg_type == NLMSG_ERROR)
		return reply.failure.error;
	/* A closed socket passes for root's, and a listener on its port answers in its place. */
	if (!reply.socket.idiag_inode || reply.socket.id.idiag_dport != own.v4.sin_port)
		return -ENOTCONN;
	*user = reply.socket.idiag_uid;
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* A read-only HTTP server in a loop. It never waits for a client. */
#pragma once

#include "base/loop.h"
#include "export/http.h"

/* A further connection closes the oldest, so that slow clients cannot lock the others out. */
#define HTTP_MAX_CONNECTIONS 16U
/* For a request's line and headers. A body is never read. */
#define HTTP_MAX_REQUEST_BYTES ((size_t)16 << 10)
#define HTTP_IDLE_TIMEOUT_S 10U

struct http_server;
/* A connection, which carries one request. */
struct http_request;

/* It replies, or defers. A request that names a foreign Host on loopback never gets here. */
typedef void http_answer_fn(void *arg, struct http_request *request, const char *method,
			    const char *path);

/* Takes over the listening socket @fd, even if it fails. */
int http_server_open(struct loop *loop, int fd, http_answer_fn *answer, void *arg,
		     struct http_server **opened, struct error *err);
/* Reply to each deferred request first. */
void http_server_free(struct http_server *server);

/* The value of ?@name=, or NULL. */
const char *http_argument(struct http_request *request, const char *name);
/* Leaves the reply for later. Until then the request lives, and the socket that this returns too. */
int http_defer(struct http_request *request);
/* Takes over the bytes of @body. The request may be gone once the loop goes on. */
void http_reply(struct http_request *request, unsigned int status, const char *type,
		struct writer *body);
/* Likewise, with the first @size bytes of @fd, which stays the caller's. */
void http_reply_file(struct http_request *request, const char *type, int fd, u64 size);
/* Adds to the reply that was just given. */
void http_reply_header(struct http_request *request, const char *name, const char *value);
/* Replies with plain text. */
__printf(3, 4) void http_reply_text(struct http_request *request, unsigned int status,
				    const char *format, ...);

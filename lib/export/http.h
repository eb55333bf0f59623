/* SPDX-License-Identifier: GPL-2.0-only */
/* What kscope's HTTP servers share: libmicrohttpd, and their listening sockets. */
#pragma once

#include <microhttpd.h>

#include <kscope/files.h>
#include <kscope/options.h>

/* Loaded on use: it brings GnuTLS along, which would slow the start of every other run. */
#define HTTP_FUNCTIONS(X)                  \
	X(MHD_start_daemon)                \
	X(MHD_stop_daemon)                 \
	X(MHD_add_connection)              \
	X(MHD_run)                         \
	X(MHD_get_timeout)                 \
	X(MHD_get_daemon_info)             \
	X(MHD_get_connection_info)         \
	X(MHD_lookup_connection_value)     \
	X(MHD_suspend_connection)          \
	X(MHD_resume_connection)           \
	X(MHD_create_response_from_buffer) \
	X(MHD_create_response_from_fd64)   \
	X(MHD_add_response_header)         \
	X(MHD_queue_response)              \
	X(MHD_destroy_response)
DEFINE_LIBRARY(http_api, HTTP_FUNCTIONS, "libmicrohttpd.so.12", "libmicrohttpd12")

static inline bool http_only_reads(const char *method)
{
	return streq(method, "GET") || streq(method, "HEAD");
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* --serve: hands a saved profile to the Firefox Profiler, which runs in the user's browser. */
#pragma once

#include <kscope/base.h>

/*
 * Serves the file at @path on 127.0.0.1 under a random token, and writes the address to open to
 * @announce. Returns at SIGINT or SIGTERM, which the caller has blocked.
 */
int serve_profile(const char *path, struct writer *announce, struct error *err);

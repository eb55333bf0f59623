/* SPDX-License-Identifier: GPL-2.0-only */
/* A file that text is appended to, such as that of -o. */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor. Refuses a file that text would spoil: a profile, a database, a program.
 * Without @wait, a FIFO that has no reader is an error. @option names the file in a message.
 */
int log_file_open(const char *path, const char *option, bool wait, struct error *err);

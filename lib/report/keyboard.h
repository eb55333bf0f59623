/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The key that quits a full screen. The terminal stays in canonical mode, and `q` only becomes one
 * more character that ends a line. So even SIGKILL leaves a terminal that echoes and edits.
 */
#pragma once

#include <signal.h>

#include <kscope/report.h>
#include "base/loop.h"

/* Embed it, as a watch. Starts as zeroes. */
struct keyboard {
	void (*quit)(struct keyboard *keyboard);
	struct loop *loop;
	struct watch keys, signals;
	struct timer background; /* `fg` sends no signal to a job that is running */
	sigset_t blocked;	 /* by the keyboard alone */
};

/*
 * Does nothing unless @output has a free screen and stdin is the controlling terminal. The caller
 * knows that nothing else reads stdin. Keys are read only while kscope is in the foreground.
 */
void keyboard_open(struct keyboard *keyboard, struct loop *loop, struct output *output,
		   void (*quit)(struct keyboard *keyboard));
/* Leaves the terminal as it was. Ctrl-Z and the signals that kill do so too. */
void keyboard_close(struct keyboard *keyboard);

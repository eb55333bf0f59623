/* SPDX-License-Identifier: GPL-2.0-only */
/* A sheet as a live view that fills the terminal. */
#pragma once

#include "report/sheet.h"

/* Whether results go to a terminal that nothing else of kscope's prints to. */
bool screen_is_free(const struct output *output);

/*
 * Draws over the whole screen, and leaves the cursor below the table. Unless the screen @is_ours
 * already, what it holds is scrolled away first. Returns false, having written nothing, if the
 * screen is not free, or too narrow.
 */
bool screen_draw(struct output *output, const struct sheet *sheet, bool is_ours);

/* SPDX-License-Identifier: GPL-2.0-only */
/* push=: sends a device's samples to TCP clients, character devices and files. */
#pragma once

#include "source/context.h"

#define PUSH_CLIENTS_MAX 16

struct push;

/* *@result stays NULL if none of @events is pushed. Free it even if this fails. */
int push_open(struct context *context, const event_vec *events, struct push **result,
	      struct error *err);
void push_free(struct push *push);

/* @stamp and @wall_ns are its times as they are to be sent. */
void push_sample(struct push *push, const struct sample *sample, u64 stamp, u64 wall_ns);
/* @total is all that the device has lost so far. @loss is NULL if it is not known when. */
void push_loss(struct push *push, const struct loss *loss, u64 total);
/* Ends the streams, gives the receivers a moment to take the rest, and says what each missed. */
void push_finish(struct push *push);

/* SPDX-License-Identifier: GPL-2.0-only */
/* --export FILE.ks: saves what a run's devices are given, so that --input can give it again. */
#pragma once

#include <kscope/intervals.h>
#include "export/outfile.h"
#include "source/changes.h"
#include "source/recording/stream.h"
#include "source/tick.h"

struct recorder;

/*
 * Before the devices are prepared, so that it has every answer of the machine's. An earlier file at
 * @path stays until the run is under way. Free it even if this fails.
 */
int recorder_open(struct context *context, const char *path, struct recorder **result,
		  struct error *err);
void recorder_free(struct recorder *recorder);
const struct outfile *recorder_file(const struct recorder *recorder);

/* Before the start: a line about the run, and each device, whose ticks come every @period_ns. */
void recorder_describe(struct recorder *recorder, const char *key, const char *value);
void recorder_add_device(struct recorder *recorder, const char *profiler, u64 period_ns);
/* At any time before its first sample. Sets event->recorded_as. */
int recorder_add_event(struct recorder *recorder, unsigned int device, struct event *event,
		       struct error *err);

/*
 * Before the start, for the flight recorder: keeps the last @span_ns in memory, and writes nothing to
 * its path. Each span that is asked for, and the last, soon goes to the first free NAME.N.ks.
 */
void recorder_keep_last(struct recorder *recorder, u64 span_ns, size_t max_bytes);
void recorder_save_last(struct recorder *recorder, u64 end_ns);

/* Each is called once the run has dealt with the thing, and so has asked all that it will. */
void recorder_add_sample(struct recorder *recorder, const struct sample *sample);
void recorder_add_interval(struct recorder *recorder, const struct interval *interval);
/* Each interval that began before @time_ns has been added, whole or as pending. */
void recorder_settle_intervals(struct recorder *recorder, u64 time_ns);
void recorder_add_change(struct recorder *recorder, const struct task_change *change);
void recorder_add_tick(struct recorder *recorder, const struct tick *tick);
/* @count more hits were lost. @loss is NULL if it is not known when. */
void recorder_add_loss(struct recorder *recorder, unsigned int device, const struct loss *loss,
		       u64 count);
void recorder_add_gap(struct recorder *recorder, const char *text);

/* For other types of frame: the number of a stack that one names, and then the frame. */
u32 recorder_add_stack(struct recorder *recorder, stack_id stack);
void recorder_add_frame(struct recorder *recorder, enum stream_type type, const void *head,
			size_t head_size, const void *data, size_t data_size);

/* Just before a sweep. */
void recorder_forget_stacks(struct recorder *recorder);
/* After TICK_STOP. Appends the paths of its files to @written. */
int recorder_finish(struct recorder *recorder, string_vec *written, struct error *err);

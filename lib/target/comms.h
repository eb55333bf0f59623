/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Task names by thread id. A name outlives its task until COMMS_DEAD_MAX more have exited, so a
 * report can still show it; or until comms_trim(). An unknown task is looked up in /proc, once.
 */
#pragma once

#include <kscope/base.h>

#define COMMS_DEAD_MAX 32768
#define COMMS_DEAD_KEPT 2000

struct comms;
struct target;

struct comms *comms_new(void);
void comms_free(struct comms *comms);
/* Its last name if it was seen to change that, or else NULL. Valid until the next call. */
const char *comms_renamed(struct comms *comms, pid_t tid);
/* Like comms_load_all(), but for a task target only its own. */
void comms_load_target(struct comms *comms, const struct target *target);

/* Reads the name of each thread that is thought alive again, after records were lost. */
void comms_refresh(struct comms *comms);

void comms_set(struct comms *comms, pid_t tid, const char *name);
/* Likewise, for an exec or a prctl(). */
void comms_rename(struct comms *comms, pid_t tid, const char *name);
void comms_fork(struct comms *comms, pid_t parent, pid_t child);
void comms_exit(struct comms *comms, pid_t tid);
/* After a report: of the tasks that have exited, only the last COMMS_DEAD_KEPT keep their names. */
void comms_trim(struct comms *comms);
/* Also if it was never known. */
bool comms_has_exited(const struct comms *comms, pid_t tid);

/*
 * For a recording: @tell gets the names that are known, and then each that is read from /proc.
 * For a replay: none ever is.
 */
void comms_watch(struct comms *comms, void (*tell)(void *arg, pid_t tid, const char *name),
		 void *arg);
void comms_go_offline(struct comms *comms);

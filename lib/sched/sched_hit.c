// SPDX-License-Identifier: GPL-2.0-only
#include "sched/sched_hit.h"

#include "event/formats.h"

enum { FIRST_TID, SECOND_TID, TO_CPU, FROM_CPU, STATE, NR_FIELDS };

static const struct sched_event {
	const char *name;
	enum sched_action action;
	const char *fields[NR_FIELDS];
} sched_events[] = {
	{ "sched:sched_waking", SCHED_HIT_WAKE, { "pid", [TO_CPU] = "target_cpu" } },
	{ "sched:sched_wakeup", SCHED_HIT_WAKE, { "pid", [TO_CPU] = "target_cpu" } },
	{ "sched:sched_wakeup_new", SCHED_HIT_WAKE, { "pid", [TO_CPU] = "target_cpu" } },
	{ "sched:sched_migrate_task", SCHED_HIT_MIGRATE, { "pid", NULL, "dest_cpu", "orig_cpu" } },
	{ "sched:sched_switch",
	  SCHED_HIT_SWITCH,
	  { "prev_pid", "next_pid", [STATE] = "prev_state" } },
	{ "sched:sched_stat_runtime", SCHED_HIT_OTHER, { "pid" } },
	{ "sched:sched_process_fork", SCHED_HIT_OTHER, { "parent_pid", "child_pid" } },
	{ "sched:sched_process_exec", SCHED_HIT_OTHER, { "pid", "old_pid" } },
	{ "sched:sched_process_exit", SCHED_HIT_OTHER, { "pid" } },
	{ "sched:sched_process_free", SCHED_HIT_OTHER, { "pid" } },
};

struct layout {
	enum sched_action action;
	u32 offsets[NR_FIELDS]; /* 0 for none: the common fields come first */
};

void sched_layouts_init(struct sched_layouts *layouts)
{
	hash_init(&layouts->by_event, sizeof(struct event *), sizeof(struct layout));
}

void sched_layouts_free(struct sched_layouts *layouts)
{
	hash_free(&layouts->by_event);
}

static u32 field_offset(const struct event *event, const char *name)
{
	vec_for_each(var, &event->scope.vars)
		if (name && var->source == EXPR_FIELD && streq(var->name, name))
			return var->offset;
	return 0;
}

static const struct layout *layout_of(struct sched_layouts *layouts, const struct event *event)
{
	struct layout *layout = hash_find(&layouts->by_event, &event);

	if (likely(layout))
		return layout;
	layout = hash_insert(&layouts->by_event, &event);
	for (size_t i = 0; i < ARRAY_SIZE(sched_events); i++) {
		if (!streq(sched_events[i].name, event->full_name))
			continue;
		layout->action = sched_events[i].action;
		for (int field = 0; field < NR_FIELDS; field++)
			layout->offsets[field] = field_offset(event, sched_events[i].fields[field]);
	}
	return layout;
}

/* prev_state is a long, but its bits are in the first half on a little-endian machine. */
static int read_field(const struct sample *sample, u32 offset)
{
	int value = -1;

	if (offset && offset + sizeof(value) <= sample->record_size)
		memcpy(&value, (const char *)sample->record + offset, sizeof(value));
	return value;
}

struct sched_hit sched_hit_read(struct sched_layouts *layouts, const struct sample *sample)
{
	const struct layout *layout = layout_of(layouts, sample->event);
	const u32 *offsets = layout->offsets;

	return (struct sched_hit){
		.action = layout->action,
		.tids = { read_field(sample, offsets[FIRST_TID]),
			  read_field(sample, offsets[SECOND_TID]) },
		.to_cpu = read_field(sample, offsets[TO_CPU]),
		.from_cpu = read_field(sample, offsets[FROM_CPU]),
		.state = read_field(sample, offsets[STATE]),
	};
}

static u64 find_state(const struct machine *machine, char letter)
{
	const char *label = (char[]){ letter, '\0' };
	__autoerror struct error lacking = {};
	u64 bit = 0;

	machine_find_flags(machine, "sched", "sched_switch", &label, 1, &bit, &lacking);
	return bit;
}

struct sched_states sched_states_find(const struct machine *machine)
{
	bool named = find_state(machine, 'S');
	struct sched_states states;

	for (int i = 0; i < NR_SCHED_STATES; i++) {
		states.bits[i] = named ? find_state(machine, SCHED_STATE_LETTERS[i]) : 1U << i;
		/* Before Linux 4.14, a task's last switch has a state of its own. */
		if (SCHED_STATE_LETTERS[i] == 'X')
			states.bits[i] |= find_state(machine, 'x');
	}
	return states;
}

u8 sched_states_read(const struct sched_states *states, u64 prev_state)
{
	for (int i = NR_SCHED_STATES - 1; i >= 0; i--)
		if (prev_state & states->bits[i])
			return 1 << i;
	return 0;
}

void sched_watch_switch_in(struct event *sched_switch)
{
	__autoerror struct error ignored = {};

	event_find_fields(sched_switch, &ignored, "next_pid", &sched_switch->about, NULL);
}

void sched_watch_last_switch(struct event *sched_switch)
{
	__autoerror struct error ignored = {};

	event_watch_all_tasks(sched_switch);
	event_find_fields(sched_switch, &ignored, "next_pid", &sched_switch->next_task, NULL);
}

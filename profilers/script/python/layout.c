// SPDX-License-Identifier: GPL-2.0-only
/* The names that an event answers to. */
#include "host.h"

static void add_member(struct layout *layout, const char *name, enum part part,
		       const struct field *field)
{
	struct member member = { py.PyUnicode_InternFromString(name), part };
	__autorelease PyObject *place = py.PyLong_FromLongLong(layout->members.len);

	if (field)
		member.field = *field;
	vec_push(&layout->members, member);
	if (py.PyDict_GetItemWithError(layout->places, member.name))
		return;
	py.PyDict_SetItem(layout->places, member.name, place);
	/* It costs a look-up, so only a script that asks for it pays. */
	if (part != PART_COMM)
		py.PyList_Append(layout->keys, member.name);
}

static void add_members(struct layout *layout, bool forwarded)
{
	static const char *const names[] = {
		[PART_PID] = "_pid",	 [PART_TID] = "_tid",	    [PART_TIME] = "_time",
		[PART_CPU] = "_cpu",	 [PART_PERIOD] = "_period", [PART_REALTIME] = "_realtime",
		[PART_EVENT] = "_event", [PART_COMM] = "_comm",
	};
	const struct event *event = layout->event;
	__autovec field_vec fields = {};

	for (enum part part = PART_PID; part <= PART_COMM; part++)
		add_member(layout, names[part], part, NULL);
	if (event->format)
		event_list_fields(event, &fields);
	vec_for_each(field, &fields)
		add_member(layout, field->var.name, PART_FIELD, field);
	if (event_has_stack(event))
		add_member(layout, "_callchain", PART_CALLCHAIN, NULL);
	if (!forwarded)
		return;

	/* An event's own field of such a name came first, and stays. */
	for (enum part part = PART_PID; part <= PART_PERIOD; part++)
		add_member(layout, names[part] + 1, part, NULL);
	add_member(layout, "read", PART_READ, NULL);
	if (event_has_stack(event))
		add_member(layout, "callchain", PART_CALLCHAIN, NULL);
	if (event->format)
		add_member(layout, "raw", PART_RAW, NULL);
	else
		add_member(layout, "ip", PART_IP, NULL);
	if (event->sampling.address)
		add_member(layout, "addr", PART_ADDRESS, NULL);
	if (event->sampling.user_registers)
		add_member(layout, "regs_user", PART_USER_REGISTERS, NULL);
	if (event->registers)
		add_member(layout, "regs_intr", PART_REGISTERS, NULL);
	if (event->sampling.memory) {
		add_member(layout, "weight", PART_WEIGHT, NULL);
		add_member(layout, "data_src", PART_DATA_SOURCE, NULL);
		add_member(layout, "phys_addr", PART_PHYSICAL_ADDRESS, NULL);
	}
}

struct layout *layout_new(struct host *host, const struct event *event, const struct event *listing)
{
	int system_len = event == listing ? strcspn(event->full_name, ":") + 1 : 0;
	__autofree char *label =
		xasprintf("%.*s%s", system_len, event->full_name, event_label(listing));
	__autofree char *name = handler_name(listing);
	struct layout *layout = NEW(struct layout);

	*layout = (struct layout){
		host,
		event,
		.places = py.PyDict_New(),
		.keys = py.PyList_New(0),
		.label = py.PyUnicode_DecodeUTF8(label, strlen(label), "backslashreplace"),
		.handler = py.PyObject_CallMethod(host->runtime, "handler", "s", name),
	};
	if (layout->handler == py._Py_NoneStruct)
		py.Py_DecRef(TAKE(layout->handler));
	py.PyErr_Clear();
	hash_init(&layout->periods, sizeof(int), sizeof(u64));
	add_members(layout, event != listing);
	return layout;
}

/* Its Python objects went with the interpreter. */
void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	vec_free(&layout->members);
	hash_free(&layout->periods);
	free(layout);
}

void layout_drop_handler(struct layout *layout)
{
	if (layout && layout->handler)
		py.Py_DecRef(TAKE(layout->handler));
}

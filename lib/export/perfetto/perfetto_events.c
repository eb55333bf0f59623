// SPDX-License-Identifier: GPL-2.0-only
/* Turns a tracepoint's record into Perfetto's own message for it, or else into a generic one. */
#include "export/perfetto/perfetto_private.h"

#include "base/kernel_address.h"
#include "perf/record.h"

#define MAX_MEMBERS 7
#define MAX_CALLBACKS 1024

/* Members of FtraceEvent, and what needs code of its own in them. */
enum { FTRACE_IPI = 23, FTRACE_EXIT = 238, FTRACE_GENERIC = 327, FTRACE_KPROBE = 542 };
enum { EXIT_TGID = 3, IPI_TARGETS = 1, IPI_REASON = 2 };
enum { KPROBE_NAME = 1, KPROBE_TYPE = 2, KPROBE_INSTANT = 3 };
enum { GENERIC_NAME = 1, GENERIC_FIELD = 2 };
enum { FIELD_NAME = 1, FIELD_TEXT = 3, FIELD_SIGNED = 4, FIELD_UNSIGNED = 5 };

struct message {
	const char *event;
	const char *members[MAX_MEMBERS]; /* the record's field for each member, from number 1 on */
	u32 number;
	enum role role;
};

static const struct message messages[] = {
	{ "sched:sched_switch",
	  { "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid",
	    "next_prio" },
	  4,
	  ROLE_SWITCH },
	{ "sched:sched_wakeup", { "comm", "pid", "prio", NULL, "target_cpu" }, 17 },
	{ "sched:sched_waking", { "comm", "pid", "prio", NULL, "target_cpu" }, 20 },
	{ "sched:sched_wakeup_new", { "comm", "pid", "prio", NULL, "target_cpu" }, 114 },
	{ "sched:sched_migrate_task", { "comm", "pid", "prio", "orig_cpu", "dest_cpu" }, 491 },
	{ "sched:sched_process_exec", { "filename", "pid", "old_pid" }, 237, ROLE_EXEC },
	{ "sched:sched_process_exit", { "comm", "pid", NULL, "prio" }, FTRACE_EXIT },
	{ "sched:sched_process_fork",
	  { "parent_comm", "parent_pid", "child_comm", "child_pid" },
	  239,
	  ROLE_FORK },
	{ "sched:sched_process_hang", { "comm", "pid" }, 241 },
	{ "sched:sched_process_wait", { "comm", "pid", "prio" }, 242 },
	{ "irq:softirq_entry", { "vec" }, 24, ROLE_SOFTIRQ_ENTRY },
	{ "irq:softirq_exit", { "vec" }, 25, ROLE_SOFTIRQ_EXIT },
	{ "irq:irq_handler_entry", { "irq", "name" }, 36, ROLE_IRQ_ENTRY },
	{ "irq:irq_handler_exit", { "irq", "ret" }, 37, ROLE_IRQ_EXIT },
	{ "ipi:ipi_raise", { "target_cpus" }, FTRACE_IPI },
	{ "ipi:ipi_send_cpu", { "cpu", "callback" }, FTRACE_IPI },
	{ "ipi:ipi_send_cpumask", { "cpumask", "callback" }, FTRACE_IPI },
	{ "gpu_mem:gpu_mem_total", { "gpu_id", "pid", "size" }, 340 },
	{ "cpuhp:cpuhp_enter", { "cpu", NULL, "idx", "target" }, 345 },
	{ "cpuhp:cpuhp_exit", { "cpu", "idx", "ret", "state" }, 343 },
};

struct encoder {
	const struct message *message; /* NULL for the generic one, and for a kprobe */
	const struct expr_var *members[MAX_MEMBERS];
	VEC(struct expr_var) fields;
	const char *label;
	char *kprobe;	       /* the name to show, for one that fetches no arguments */
	struct hash callbacks; /* of an IPI: each address to its name */
};

struct span {
	const char *bytes;
	size_t len;
};

void encoders_init(struct perfetto *perfetto)
{
	hash_init(&perfetto->encoders, sizeof(struct event *), sizeof(struct encoder));
}

void encoders_free(struct perfetto *perfetto)
{
	struct encoder *encoder;

	hash_for_each(encoder, &perfetto->encoders) {
		vec_free(&encoder->fields);
		hash_free(&encoder->callbacks);
		free(encoder->kprobe);
	}
	hash_free(&perfetto->encoders);
}

static const struct message *find_message(const struct event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		if (streq(messages[i].event, event->full_name))
			return &messages[i];
	return NULL;
}

static bool is_own_field(const struct expr_var *var)
{
	return (var->source == EXPR_FIELD || var->source == EXPR_ARRAY ||
		var->source == EXPR_DATA_LOC || var->source == EXPR_REL_LOC) &&
	       !var->is_derived && !skip_prefix(var->name, "common_") &&
	       !skip_prefix(var->name, "__probe_");
}

/* Fails if this kernel's record lacks a field. */
static bool bind_members(struct encoder *encoder, const struct message *message)
{
	for (size_t i = 0; i < MAX_MEMBERS; i++) {
		vec_for_each(field, &encoder->fields)
			if (message->members[i] && streq(field->name, message->members[i]))
				encoder->members[i] = field;
		if (message->members[i] && !encoder->members[i])
			return false;
	}
	return true;
}

static struct encoder *add_encoder(struct perfetto *perfetto, const struct event *event,
				   const struct message *message)
{
	struct encoder *encoder = hash_insert(&perfetto->encoders, &event);
	bool returns = event->kind == EVENT_KRETPROBE;

	encoder->label = event_attribute(event, ATTR_ALIAS) ?:
				 event->kind != EVENT_TRACEPOINT && event->format ?
				 event->full_name :
				 event->name;
	hash_init(&encoder->callbacks, sizeof(u64), sizeof(const char *));
	vec_for_each(var, &event->scope.vars)
		if (is_own_field(var))
			vec_push(&encoder->fields, *var);
	if (message && bind_members(encoder, message))
		encoder->message = message;
	if ((event->kind == EVENT_KPROBE || returns) && !encoder->fields.len)
		encoder->kprobe = xasprintf("%s%s", event_label(event), returns ? " returns" : "");
	return encoder;
}

bool perfetto_sees_all(const struct event *event, bool whole_cpus)
{
	return !event->filter_text && !event->cpus && (whole_cpus || event->all_tasks);
}

/* The first of @events that gives every hit of @message, or NULL. */
static const struct event *complete_source(const event_vec *events, const struct message *message,
					   bool whole_cpus)
{
	vec_for_each(event, events)
		if (streq((*event)->full_name, message->event) &&
		    perfetto_sees_all(*event, whole_cpus))
			return *event;
	return NULL;
}

static bool needs_every_hit(const struct message *message)
{
	return message->role == ROLE_SWITCH || message->role >= ROLE_SOFTIRQ_ENTRY;
}

/* The other half of an interrupt; for anything else, @message itself. */
static const struct message *partner(const struct message *message)
{
	if (message->role < ROLE_SOFTIRQ_ENTRY)
		return message;
	return (message->role - ROLE_SOFTIRQ_ENTRY) % 2 ? message - 1 : message + 1;
}

void perfetto_declare(struct perfetto *perfetto, const event_vec *events, bool whole_cpus)
{
	vec_for_each(event, events) {
		const struct message *message = find_message(*event);
		const struct event *complete;

		if (!message)
			continue;
		complete = complete_source(events, message, whole_cpus);
		/* A second event of one kind would make things seem to happen twice. */
		if ((complete && complete != *event) ||
		    (needs_every_hit(message) &&
		     !(complete && complete_source(events, partner(message), whole_cpus))))
			message = NULL;
		add_encoder(perfetto, *event, message);
	}
}

static inline u64 read_integer(const char *at, u32 size, bool is_signed)
{
	union {
		u16 half;
		u32 word;
		u64 wide;
	} value;

	switch (size) {
	case 1:
		return is_signed ? (u64)(s8)*at : (u8)*at;
	case 2:
		memcpy(&value.half, at, 2);
		return is_signed ? (u64)(s16)value.half : value.half;
	case 4:
		memcpy(&value.word, at, 4);
		return is_signed ? (u64)(s32)value.word : value.word;
	default:
		memcpy(&value.wide, at, 8);
		return value.wide;
	}
}

static inline u64 number_of(const struct sample *sample, const struct expr_var *field)
{
	if (unlikely(field->offset + field->size > sample->record_size))
		return 0;
	return read_integer((const char *)sample->record + field->offset, field->size,
			    field->is_signed);
}

/* The bytes of an array, as far as they lie in the record. */
static inline struct span span_of(const struct sample *sample, const struct expr_var *field)
{
	size_t offset = field->offset, len = (size_t)field->size * field->count;

	if (field->source != EXPR_ARRAY) {
		u32 place = number_of(sample, &(struct expr_var){ .offset = offset, .size = 4 });

		offset = (place & 0xffff) + (field->source == EXPR_REL_LOC ? offset + 4 : 0);
		len = place >> 16;
	} else if (!len) {
		len = SIZE_MAX; /* a flexible array */
	}
	offset = MIN(offset, sample->record_size);
	return (struct span){ (const char *)sample->record + offset,
			      MIN(len, sample->record_size - offset) };
}

static void write_message(const struct encoder *encoder, const struct sample *sample, pid_t pid,
			  struct writer *out)
{
	size_t start = wire_begin(out, encoder->message->number);

	for (u32 i = 0; i < MAX_MEMBERS; i++) {
		const struct expr_var *field = encoder->members[i];

		if (field && field->source == EXPR_FIELD) {
			wire_number(out, i + 1, number_of(sample, field));
		} else if (field) {
			struct span text = span_of(sample, field);

			wire_text(out, i + 1, text.bytes, text.len);
		}
	}
	if (unlikely(encoder->message->number == FTRACE_EXIT))
		wire_number(out, EXIT_TGID, pid);
	wire_end(out, start);
}

static void write_array(const struct expr_var *field, struct span array, struct writer *out)
{
	size_t start = wire_begin(out, FIELD_TEXT);

	for (size_t at = 0; at + field->size <= array.len; at += field->size) {
		u64 value = read_integer(array.bytes + at, field->size, field->is_signed);

		value = hide_kernel_address(value, field->is_signed);
		if (at)
			writer_char(out, ',');
		if (field->is_signed)
			writer_s64(out, value);
		else
			writer_u64(out, value);
	}
	wire_end(out, start);
}

/* Such as a line of printk. */
static void write_text(struct span text, struct writer *out)
{
	size_t start = wire_begin(out, FIELD_TEXT), from = out->len;

	write_escaped(out, text.bytes, strnlen(text.bytes, text.len));
	hide_kernel_addresses(out->buf + from, out->len - from);
	wire_end(out, start);
}

static void write_generic(const struct encoder *encoder, const struct sample *sample,
			  struct writer *out)
{
	size_t start = wire_begin(out, FTRACE_GENERIC);

	wire_string(out, GENERIC_NAME, encoder->label);
	vec_for_each(field, &encoder->fields) {
		size_t member = wire_begin(out, GENERIC_FIELD);

		wire_string(out, FIELD_NAME, field->name);
		if (field->source == EXPR_FIELD) {
			wire_number(
				out, field->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED,
				hide_kernel_address(number_of(sample, field), field->is_signed));
		} else if (field->is_text) {
			write_text(span_of(sample, field), out);
		} else {
			write_array(field, span_of(sample, field), out);
		}
		wire_end(out, member);
	}
	wire_end(out, start);
}

static void write_kprobe(const struct encoder *encoder, struct writer *out)
{
	size_t start = wire_begin(out, FTRACE_KPROBE);

	wire_string(out, KPROBE_NAME, encoder->kprobe);
	wire_number(out, KPROBE_TYPE, KPROBE_INSTANT);
	wire_end(out, start);
}

/* Perfetto's mask has 32 bits. Returns 0 if a target lies beyond them. */
static u32 ipi_targets(const struct sample *sample, const struct expr_var *field)
{
	struct span mask;
	u32 targets = 0;

	if (field->source == EXPR_FIELD) {
		u64 cpu = number_of(sample, field);

		return cpu < 32 ? 1U << cpu : 0;
	}
	mask = span_of(sample, field);
	for (size_t i = sizeof(targets); i < mask.len; i++)
		if (mask.bytes[i])
			return 0;
	memcpy(&targets, mask.bytes, MIN(mask.len, sizeof(targets)));
	return targets;
}

static const char *ipi_reason(struct perfetto *perfetto, struct encoder *encoder, u64 callback)
{
	struct kallsyms *kallsyms = perfetto->spec.machine->kallsyms;
	struct kernel_symbol symbol;
	const char **name;

	if (!callback)
		return "reschedule";
	if (encoder->callbacks.len >= MAX_CALLBACKS)
		hash_clear(&encoder->callbacks);
	name = hash_insert(&encoder->callbacks, &callback);
	if (!*name)
		*name = kallsyms_find_code(kallsyms, callback, &symbol) ? symbol.name : "call";
	return *name;
}

static void write_ipi(struct perfetto *perfetto, struct encoder *encoder,
		      const struct sample *sample, struct writer *out)
{
	u32 targets = ipi_targets(sample, encoder->members[0]);
	size_t start;

	if (!targets) {
		write_generic(encoder, sample, out);
		return;
	}
	start = wire_begin(out, FTRACE_IPI);
	wire_number(out, IPI_TARGETS, targets);
	if (encoder->members[1])
		wire_string(out, IPI_REASON,
			    ipi_reason(perfetto, encoder, number_of(sample, encoder->members[1])));
	wire_end(out, start);
}

static void follow_life_cycle(struct perfetto *perfetto, const struct encoder *encoder,
			      const struct sample *sample, pid_t pid)
{
	if (encoder->message->role == ROLE_FORK) {
		trace_tasks_fork(perfetto, pid, number_of(sample, encoder->members[3]));
	} else if (encoder->message->role == ROLE_EXEC) {
		struct span path = span_of(sample, encoder->members[0]);

		trace_tasks_exec(perfetto, pid, path.bytes, path.len);
	}
}

void perfetto_add_event(struct perfetto *perfetto, const struct sample *sample)
{
	struct encoder *encoder = hash_find(&perfetto->encoders, &sample->event) ?:
					  add_encoder(perfetto, sample->event, NULL);
	const struct message *message = encoder->message;
	u64 time_ns = perfetto_advance(perfetto, sample->time_ns);
	pid_t pid = trace_tasks_see(perfetto, sample->pid, sample->tid);
	struct entry head = {
		.time_ns = time_ns,
		.cpu = entry_cpu(sample->cpu),
		.kind = ENTRY_KERNEL,
		.role = message ? message->role : ROLE_NONE,
		/* Its id must agree with the record's fields, which know no PID namespace. */
		.tid = message ? sample_pid_field(sample, COMMON_PID_OFFSET) : MAX(sample->tid, 0),
	};
	struct writer *out = entry_begin(perfetto, &head);

	if (encoder->kprobe)
		write_kprobe(encoder, out);
	else if (!message)
		write_generic(encoder, sample, out);
	else if (message->number == FTRACE_IPI)
		write_ipi(perfetto, encoder, sample, out);
	else
		write_message(encoder, sample, pid, out);
	entry_submit(perfetto);

	if (message)
		follow_life_cycle(perfetto, encoder, sample, pid);
	/* Perfetto lists a generic event in a table, but does not draw it. */
	else if (pid && !encoder->kprobe)
		tracks_add_instant(perfetto, time_ns, task_uuid(pid, sample->tid), encoder->label,
				   strlen(encoder->label));
}

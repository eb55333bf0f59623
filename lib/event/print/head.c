// SPDX-License-Identifier: GPL-2.0-only
/* Writes the time, task, CPU and name of an event. */
#include "event/print/head.h"

#include "base/time_text.h"
#include "event/print/digits.h"
#include "event/print/literal.h"
#include "event/trace_flags.h"

#define HEAD_SLOT_BITS 5
#define COMM_COLUMNS 16
#define TID_COLUMNS 6
#define CPU_DIGITS 3
#define USEC_DIGITS 6
#define NO_LATENCY UINT32_MAX
#define UNKNOWN_LATENCY (UINT32_MAX - 1)

/* Every record starts with these, since it is the kernel's struct trace_entry. */
struct common_fields {
	u16 type;
	u8 flags, preempt_count;
};

/* All that a head depends on, but the fractions of a second. */
struct head_key {
	char comm[COMM_BYTES];
	u64 second, wall_second;
	pid_t pid, tid;
	int cpu;
	u32 latency; /* common_flags | common_preempt_count << 8 */
	bool pulled;
};

struct head {
	struct head_key key;
	struct writer text; /* empty if it has to be composed */
	size_t fraction_offset;
};

struct print_heads {
	const char *name;
	struct comms *comms;
	struct wall_cache wall;
	struct head slots[1 << HEAD_SLOT_BITS];
};

struct print_heads *print_heads_new(const char *full_name, struct comms *comms)
{
	struct print_heads *heads = NEW(struct print_heads);

	heads->name = full_name;
	heads->comms = comms;
	return heads;
}

void print_heads_free(struct print_heads *heads)
{
	for (size_t i = 0; i < ARRAY_SIZE(heads->slots); i++)
		writer_free(&heads->slots[i].text);
	free(heads);
}

static u32 latency_of(const struct sample *sample)
{
	const struct common_fields *common = sample->record;

	if (unlikely(sample->lacks_flags))
		return UNKNOWN_LATENCY;
	if (sample->record_size < sizeof(*common))
		return sample->record || sample->event->format ? 0 : NO_LATENCY;
	return common->flags | common->preempt_count << 8;
}

/* Three flags as the bits of an index. */
static unsigned int pick(u32 latency, u32 first, u32 second, u32 third)
{
	return (latency & first ? 1 : 0) | (latency & second ? 2 : 0) | (latency & third ? 4 : 0);
}

static void write_latency(struct writer *out, u32 latency)
{
	static const char depths[] = ".123456789abcdef";
	const char columns[] = {
		".dbD"[pick(latency, FLAG_IRQS_OFF, FLAG_BH_OFF, 0)],
		".npNlbLB"[pick(latency, FLAG_RESCHED, FLAG_PREEMPT_RESCHED, FLAG_RESCHED_LAZY)],
		".shHzzZZ"[pick(latency, FLAG_SOFTIRQ, FLAG_HARDIRQ, FLAG_NMI)],
		depths[latency >> 8 & 15],
		depths[latency >> 12],
	};

	writer_bytes(out, columns, sizeof(columns));
}

/* Puts spaces before what was written from @start on: one, and as many as fill @columns. */
static void align_right(struct writer *out, size_t start, size_t columns)
{
	size_t len = out->len - start;
	size_t spaces = 1 + columns - MIN(text_columns(out->buf + start, len), columns);

	writer_repeat(out, ' ', spaces);
	memmove(out->buf + start + spaces, out->buf + start, len);
	memset(out->buf + start, ' ', spaces);
}

static void write_digits(struct writer *out, u64 value, unsigned int least)
{
	writer_commit(out, put_digits(writer_reserve(out, DIGITS_MAX), value,
				      MAX(decimal_width(value), least)));
}

static void compose_text(struct print_heads *heads, struct head *head, u64 wall_ns)
{
	const struct head_key *key = &head->key;
	struct writer *text = &head->text;
	size_t start;

	writer_commit(text,
		      put_wall_time(writer_reserve(text, WALL_TIME_LEN), &heads->wall, wall_ns));
	writer_string(text, key->pulled ? " G" : "");
	start = text->len;
	write_escaped(text, key->comm, strnlen(key->comm, COMM_BYTES));
	align_right(text, start, COMM_COLUMNS);
	start = text->len;
	writer_s64(text, key->tid);
	align_right(text, start, TID_COLUMNS);
	if (key->latency == UNKNOWN_LATENCY) {
		writer_string(text, " ?????");
	} else if (key->latency != NO_LATENCY) {
		writer_char(text, ' ');
		write_latency(text, key->latency);
	}
	writer_string(text, " [");
	if (key->cpu < 0)
		writer_repeat(text, '-', CPU_DIGITS);
	else
		write_digits(text, key->cpu, CPU_DIGITS);
	writer_string(text, "] ");
	writer_u64(text, key->second);
	writer_char(text, '.');
	head->fraction_offset = text->len;
	writer_string(text, "000000: ");
	write_escaped(text, heads->name, strlen(heads->name));
	writer_string(text, ": ");
	print_literal_seal(text);
}

static void compose_json(const struct print_heads *heads, struct head *head)
{
	const struct head_key *key = &head->key;
	struct writer *text = &head->text;

	writer_string(text, ",\"cpu\":");
	writer_s64(text, key->cpu);
	writer_string(text, ",\"pid\":");
	writer_s64(text, key->pid);
	writer_string(text, ",\"tid\":");
	writer_s64(text, key->tid);
	writer_string(text, ",\"comm\":");
	write_json_string(text, key->comm, strnlen(key->comm, COMM_BYTES));
	writer_string(text, key->pulled ? ",\"pulled\":true" : "");
	writer_string(text, ",\"event\":");
	write_json_string(text, heads->name, strlen(heads->name));
	writer_string(text, ",\"fields\":{");
	print_literal_seal(text);
}

/* The slot for @sample, emptied if it held another head. */
static inline struct head *find_head(struct print_heads *heads, const struct sample *sample,
				     u64 second, u64 wall_second, u32 latency)
{
	const char *comm = sample_comm(sample, heads->comms);
	u32 hash = (sample->tid ^ (u32)sample->cpu << 16 ^ latency << 8) * 0x9e3779b1;
	struct head *head = &heads->slots[hash >> (32 - HEAD_SLOT_BITS)];
	struct head_key *key = &head->key;

	if (likely(key->tid == sample->tid && key->pid == sample->pid && key->cpu == sample->cpu &&
		   key->latency == latency && key->pulled == sample->pulled &&
		   key->second == second && key->wall_second == wall_second &&
		   memcmp(key->comm, comm, COMM_BYTES) == 0))
		return head;
	*key = (struct head_key){
		.second = second,
		.wall_second = wall_second,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.latency = latency,
		.pulled = sample->pulled,
	};
	memcpy(key->comm, comm, COMM_BYTES);
	head->text.len = 0;
	return head;
}

static inline void put_microseconds(char *at, u64 ns)
{
	char digits[DIGITS_MAX];

	spill_split(digits, split_digits(ns % NSEC_PER_SEC / NSEC_PER_USEC), 8 - USEC_DIGITS);
	memcpy(at, digits, USEC_DIGITS);
}

void print_head_text(struct print_heads *heads, const struct sample *sample, u64 wall_ns,
		     struct writer *out)
{
	u64 time_ns = sample->time_ns;
	struct head *head = find_head(heads, sample, time_ns / NSEC_PER_SEC, wall_ns / NSEC_PER_SEC,
				      latency_of(sample));
	char *line;

	if (unlikely(!head->text.len))
		compose_text(heads, head, wall_ns);
	line = print_literal(out, &head->text);
	if (likely(wall_ns))
		put_microseconds(line + WALL_TIME_LEN - USEC_DIGITS, wall_ns);
	put_microseconds(line + head->fraction_offset, time_ns);
}

void print_head_json(struct print_heads *heads, const struct sample *sample, struct writer *out)
{
	struct head *head = find_head(heads, sample, 0, 0, 0);

	if (unlikely(!head->text.len))
		compose_json(heads, head);
	writer_string(out, "{\"type\":\"event\",\"time_ns\":");
	writer_commit(out, spill_decimal(writer_reserve(out, DIGITS_MAX), sample->time_ns));
	print_literal(out, &head->text);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Turns the groups of -e into pairing rules. */
#include "chain.h"

#include <inttypes.h>

#include <kscope/intervals.h>

/* The places in dev->events of a group's first and last traced event. */
struct group {
	size_t first, last;
};

typedef VEC(struct group) group_vec;

static void kind_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "start"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "end"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "start => end"));
}

static void kind_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	const struct event_names *names = &((struct chain *)dev->state)->names;
	__autofree char *both = xasprintf("%s => %s", names->brief.at[chain_start(kind)],
					  names->brief.at[chain_end(kind)]);

	report_text(report, names->full.at[chain_start(kind)]);
	report_text(report, names->full.at[chain_end(kind)]);
	report_text(report, both);
}

static void write_start(struct prof_dev *dev, s64 tag, struct writer *out)
{
	writer_string(out, ((struct chain *)dev->state)->names.full.at[tag % EVENTS_MAX]);
}

static void write_kind(struct prof_dev *dev, u64 kind, struct writer *out)
{
	const string_vec *names = &((struct chain *)dev->state)->names.brief;

	writer_printf(out, "%s-%s", names->at[chain_start(kind)], names->at[chain_end(kind)]);
}

const struct latency_class chain_class = {
	.keys = PAIR_BY_THREAD,
	.kind_columns = kind_columns,
	.kind_cells = kind_cells,
	.write_start = write_start,
	.write_kind = write_kind,
};

int chain_open(struct prof_dev *dev, const struct latency_class *class, struct error *err)
{
	struct chain *chain = dev->state;

	event_names_init_by_stage(&chain->names, &dev->events);
	return latency_open(dev, class, err);
}

void chain_close(struct prof_dev *dev)
{
	struct chain *chain = dev->state;

	event_names_free(&chain->names);
	free(chain->on_cpus);
	latency_close(dev);
}

static void find_groups(const event_vec *events, group_vec *groups)
{
	for (size_t i = 0; i < events->len; i++) {
		if (!chain_traces(events->at[i]))
			continue;
		if (!groups->len ||
		    events->at[vec_last(groups)->last]->stage != events->at[i]->stage)
			vec_push(groups, (struct group){ i });
		vec_last(groups)->last = i;
	}
}

static bool same_text(const char *a, const char *b)
{
	return streq(a ?: "", b ?: "");
}

/* Each hit of such an event would be the start and the end at once. */
static bool are_twins(struct prof_dev *dev, const struct event *a, const struct event *b)
{
	return chain_traces(a) && chain_traces(b) && streq(a->source, b->source) &&
	       same_text(a->filter_text, b->filter_text) &&
	       same_text(chain_key(dev, a), chain_key(dev, b)) &&
	       same_text(event_attribute(a, ATTR_CPUS), event_attribute(b, ATTR_CPUS)) &&
	       same_text(event_attribute(a, ATTR_ROLE), event_attribute(b, ATTR_ROLE));
}

static bool is_switch_side(const char *key)
{
	return same_text(key, "prev_pid") || same_text(key, "next_pid");
}

/* Whether one hit can reach a key through both listings. A switch's two tasks always differ. */
static bool may_share_hit(struct prof_dev *dev, const struct event *a, const struct event *b)
{
	const char *key_a = chain_key(dev, a), *key_b = chain_key(dev, b);

	return a->stage != b->stage && chain_traces(a) && chain_traces(b) &&
	       streq(a->source, b->source) &&
	       !(is_switch_side(key_a) && is_switch_side(key_b) && !streq(key_a, key_b));
}

/* The bits that role= can ever give. */
static int find_roles(struct event *event, u64 *roles, struct error *err)
{
	const char *text = event_attribute(event, ATTR_ROLE);
	__cleanup(expr_freep) struct expr *expr = NULL;
	int r = text ? breakdown_compile(event, "role=", text, &expr, err) : 0;
	char *end;

	*roles = UINT64_MAX;
	if (r < 0 || !text)
		return r;
	if (expr_kind(expr) == EXPR_TEXT)
		return error_usage(err, "role= of %s is text; give 1 to start, 2 to end, or 3",
				   event->full_name);
	*roles = strtoull(text, &end, 0);
	if (*end)
		*roles = UINT64_MAX;
	return 0;
}

static int check_roles(struct prof_dev *dev, const struct group *group, u64 role, struct error *err)
{
	u64 all = 0, roles;

	for (size_t i = group->first; i <= group->last; i++) {
		int r;

		if (!chain_traces(dev->events.at[i]))
			continue;
		r = find_roles(dev->events.at[i], &roles, err);
		if (r < 0)
			return r;
		all |= roles;
	}
	if (all & role)
		return 0;
	return error_usage(err,
			   "role= lets no event in the -e of %s %s a pair; bit 0 permits a start, "
			   "and bit 1 an end",
			   dev->events.at[group->first]->full_name, role == 1 ? "start" : "end");
}

static bool is_call_of(const struct event *any, const struct event *one)
{
	const char *side = skip_prefix(any->full_name, "raw_syscalls:");

	return side && skip_prefix(one->full_name, "syscalls:") && skip_prefix(one->name, side);
}

/* The kernel makes both kinds of event from one hit, in an order that it does not promise. */
static int check_syscall_kinds(struct prof_dev *dev, const struct event *a, const struct event *b,
			       struct error *err)
{
	if (!chain_traces(a) || !chain_traces(b) || !(is_call_of(a, b) || is_call_of(b, a)) ||
	    !same_text(chain_key(dev, a), chain_key(dev, b)))
		return 0;
	if (!a->filter_text && !b->filter_text)
		return error_usage(err,
				   "%s and %s are one hit, which could pair with itself; take both "
				   "from raw_syscalls, or both from syscalls",
				   a->full_name, b->full_name);
	output_warn(dev->output,
		    "%s: %s and %s are one hit, which can pair with itself unless their filters "
		    "exclude each other",
		    dev->monitor->name, a->full_name, b->full_name);
	return 0;
}

static int check_link(struct prof_dev *dev, const struct group *from, const struct group *to,
		      struct error *err)
{
	const struct event *start = dev->events.at[from->first];

	if (from != to && from->first == from->last && to->first == to->last &&
	    are_twins(dev, start, dev->events.at[to->first]))
		return error_usage(err,
				   "each hit of %s would pair with itself; give the two different "
				   "keys or filters, or time the gaps between hits with one -e and "
				   "--cycle",
				   start->full_name);
	for (size_t i = from->first; from != to && i <= from->last; i++)
		for (size_t j = to->first; j <= to->last; j++)
			if (check_syscall_kinds(dev, dev->events.at[i], dev->events.at[j], err) < 0)
				return -EINVAL;
	return check_roles(dev, from, 1, err) ?: check_roles(dev, to, 2, err);
}

static bool is_keyed(struct prof_dev *dev, const struct event *event, const char *name,
		     const char *key)
{
	return dev->plan->pairing.keys == PAIR_BY_THREAD && streq(event->full_name, name) &&
	       same_text(chain_key(dev, event), key);
}

static char *start_test(struct prof_dev *dev, const struct event *event, const char *role)
{
	const char *on_cpus = ((struct chain *)dev->state)->on_cpus, *also = "";

	/* No switch follows the wake-up of a task that is running, as a mark may tell. */
	if (is_keyed(dev, event, "sched:sched_wakeup", "pid"))
		also = " && pid != common_pid && _tag >= 0";
	else if (streq(event->full_name, "sched:sched_wakeup"))
		also = " && pid != common_pid";
	/* A thread's last switch comes after its exit. */
	else if (is_keyed(dev, event, "sched:sched_switch", "prev_pid"))
		also = " && _key && !" SCHED_STATE_TEST(SCHED_STATE_DEAD);
	else if (is_keyed(dev, event, "sched:sched_switch", "next_pid"))
		also = " && _key";
	return role ? xasprintf("((%s) & 1) && %s%s", role, on_cpus, also) :
		      xasprintf("%s%s", on_cpus, also);
}

/* Whether an event that starts nothing can tell which tasks are running, and that is of use. */
static bool marks_running(struct prof_dev *dev, const struct event *event)
{
	if (!is_keyed(dev, event, "sched:sched_switch", "next_pid") || event->filter_text ||
	    event_attribute(event, ATTR_ROLE))
		return false;
	vec_for_each(other, &dev->events)
		if (chain_traces(*other) && is_keyed(dev, *other, "sched:sched_wakeup", "pid"))
			return true;
	return false;
}

/* Whether the next group has the return of the function that the event at @place enters. */
static bool frame_entry(struct prof_dev *dev, size_t place, const struct group *next)
{
	bool framed = false;

	for (size_t i = next->first; i <= next->last; i++)
		framed |= chain_frame_call(dev->events.at[place], dev->events.at[i]);
	return framed;
}

/* A function's return leaves alone the start of any other call of it. */
static char *end_test(struct prof_dev *dev, struct event *event, const struct group *before)
{
	const char *role = event_attribute(event, ATTR_ROLE);
	struct writer test = {};

	writer_printf(&test, role ? "((%s) & 2)" : "%s", role ?: "1");
	for (size_t i = before->first; i <= before->last; i++)
		if (chain_frame_call(dev->events.at[i], event))
			writer_printf(&test,
				      " && ((_tag & %d) != %zu || _tag >> %d == " CHAIN_FRAME ")",
				      EVENTS_MAX - 1, i, CHAIN_FRAME_SHIFT);
	writer_text(&test);
	return test.buf;
}

static int add_event(struct prof_dev *dev, size_t place, const struct group *before,
		     const struct group *next, struct error *err)
{
	static const struct latency_rule unmark = { { .key = "prev_pid", .end_if = "_tag < 0" } };
	struct event *event = dev->events.at[place];
	bool framed = next && frame_entry(dev, place, next);
	__autofree char *start_if = start_test(dev, event, event_attribute(event, ATTR_ROLE));
	__autofree char *end_if = NULL, *pair_if = NULL;
	__autofree char *kind = xasprintf("(_tag & %d) * %" PRIu64 " + %zu", EVENTS_MAX - 1,
					  chain_kind(1, 0), place);
	__autofree char *tag =
		framed ? xasprintf(CHAIN_FRAME " << %d | %zu", CHAIN_FRAME_SHIFT, place) :
			 xasprintf("%zu", place);
	struct latency_rule rule = { .kind = kind };
	bool starts = next;

	for (size_t i = 0; i < place; i++)
		dev->plan->pairing.ordered_listings |= may_share_hit(dev, dev->events.at[i], event);
	if (before) {
		latency_of(dev)->ends_filtered |= event->filter_text || event->cpus;
		end_if = end_test(dev, event, before);
		pair_if = xasprintf("_tag >= 0 && (_tag & %d) >= %zu && (_tag & %d) <= %zu",
				    EVENTS_MAX - 1, before->first, EVENTS_MAX - 1, before->last);
		rule.steps = (struct pair_steps_text){ .end_if = end_if, .pair_if = pair_if };
	}
	chain_key_rule(dev, event, &rule);
	rule.steps.start_if = starts ? start_if : NULL;
	rule.steps.tag = tag;
	if (starts || !marks_running(dev, event))
		return latency_add_rule(dev, event, &rule, NULL, err);
	rule.steps.start_if = "_key";
	rule.steps.tag = "-1";
	return latency_add_rule(dev, event, &unmark, NULL, err) ?:
		       latency_add_rule(dev, event, &rule, NULL, err);
}

static int add_group(struct prof_dev *dev, const group_vec *groups, size_t index, struct error *err)
{
	bool cycle = ((struct chain *)dev->state)->cycle;
	const struct group *group = &groups->at[index];
	const struct group *before = index ? group - 1 : cycle ? vec_last(groups) : NULL;
	const struct group *next = group < vec_last(groups) ? group + 1 : cycle ? groups->at : NULL;
	int r = index || cycle ? check_link(dev, before, group, err) : 0;

	for (size_t i = group->first; r == 0 && i <= group->last; i++)
		if (chain_traces(dev->events.at[i]))
			r = add_event(dev, i, before, next, err);
	return r;
}

int chain_add_rules(struct prof_dev *dev, struct error *err)
{
	const struct chain *chain = dev->state;
	__autovec group_vec groups = {};
	int r;

	find_groups(&dev->events, &groups);
	if (!groups.len)
		return error_usage(err, "every event is untraced, so nothing can pair");
	if (groups.len == 1 && !chain->cycle)
		return error_usage(err,
				   "nothing can pair, since only one -e has a traced event; give "
				   "-e START -e END, or time the gaps between hits with --cycle");
	r = chain_settle_keys(dev, err);
	for (size_t i = 0; r == 0 && i < groups.len; i++)
		r = add_group(dev, &groups, i, err);
	return r;
}

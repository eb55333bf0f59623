// SPDX-License-Identifier: GPL-2.0-only
/*
 * Groups stacks into places. A place has only the frames that all of its time has in common, so
 * whatever is said of it is true of its whole share.
 */
#include "findings.h"

/* A place loses less than this much of its time, and shows more callers in return. */
#define NEGLIGIBLE_PERCENT 5

struct stack_time_key {
	stack_id stack;
	s16 call;
	u8 object, flags;
};

static bool is_start(const struct frame *frame)
{
	return frame_in_libc(frame) || streq(frame->symbol ?: "", "_start");
}

/* A tick has only its stack to tell which call it is in. */
static const char *call_in(const struct frame *frame)
{
	const char *symbol = frame->symbol ?: "";

	return skip_prefix(symbol, "__x64_sys_")	   ?:
		       skip_prefix(symbol, "__arm64_sys_") ?:
		       skip_prefix(symbol, "__se_sys_")	   ?:
							     skip_prefix(symbol, "__do_sys_");
}

/* The C library's wrapper only repeats the call, and its outer frames only start the thread. */
static void trim(struct stack_time *time, size_t user)
{
	const frame_vec *frames = &time->frames;
	size_t first = user;

	while (time->call && first < frames->len && frame_in_libc(frames->at[first]))
		first++;
	time->first = first < frames->len && frames->at[first]->kind != FRAME_NOTE &&
				      !is_start(frames->at[first]) ?
			      first :
			      user;
	time->end = frames->len;
	/* That is _start() too, in a stripped program. */
	if (time->end > time->first + 2 &&
	    skip_prefix(frames->at[time->end - 2]->symbol ?: "", "__libc_start_main"))
		time->end--;
	while (time->end > time->first + 1 && is_start(frames->at[time->end - 1]))
		time->end--;
}

static struct stack_time read_stack_time(const struct ledger *ledger, const struct entry_key *key)
{
	struct stack_time time = { .call = machine_syscall_name(ledger->dev->machine, key->call,
								false) };
	__cleanup(writer_free) struct writer kernel_entry = {};
	bool in_fault = key->cause == CAUSE_PAGE_FAULT;
	size_t user = 0;

	stacks_frames(ledger->dev->machine->stacks, key->stack, &time.frames);
	for (; user < time.frames.len && time.frames.at[user]->kind == FRAME_KERNEL; user++) {
		time.call = time.call ?: call_in(time.frames.at[user]);
		in_fault |= strstr(time.frames.at[user]->symbol ?: "", "_page_fault") != NULL;
	}
	trim(&time, user);
	kernel_entry_write(key, time.call, in_fault, &kernel_entry);
	time.kernel_entry = xstrdup(writer_text(&kernel_entry));
	return time;
}

void stack_times_init_index(struct hash *index)
{
	hash_init(index, sizeof(struct stack_time_key), sizeof(size_t));
}

void stack_times_add(stack_time_vec *times, struct hash *index, const struct ledger *ledger,
		     const struct entry *entry, u64 ns)
{
	const struct entry_key *key = &entry->key;
	size_t *number =
		hash_insert(index, &(struct stack_time_key){ key->stack, key->call, key->object,
							     key->timed << 1 | key->in_kernel });

	if (!*number) {
		vec_push(times, read_stack_time(ledger, key));
		*number = times->len;
	}
	times->at[*number - 1].total_ns += ns;
	times->at[*number - 1].count +=
		cause_is_blocked(key->cause) ? entry->durations->count : entry->amount;
}

void stack_times_free(stack_time_vec *times)
{
	vec_for_each(time, times) {
		free(time->kernel_entry);
		vec_free(&time->frames);
	}
	vec_free(times);
}

/* A function is known by its name. Unnamed code is the same only at the same address. */
static int compare_frames(const struct frame *a, const struct frame *b)
{
	if (!a || !b || a == b)
		return COMPARE(!b, !a);
	if (a->symbol && b->symbol)
		return strcmp(a->symbol, b->symbol);
	return COMPARE(!a->symbol, !b->symbol)		    ?:
		       strcmp(frame_file(a), frame_file(b)) ?:
		       a->module ? COMPARE(a->module_address, b->module_address) :
				   COMPARE(a->address, b->address);
}

/* NULL after the last. */
static const struct frame *frame_at(const struct stack_time *time, size_t depth)
{
	return time->first + depth < time->end ? time->frames.at[time->first + depth] : NULL;
}

static int compare_at(const struct stack_time *a, const struct stack_time *b, size_t depth)
{
	return compare_frames(frame_at(a, depth), frame_at(b, depth));
}

static size_t common_depth(const struct stack_time *a, const struct stack_time *b)
{
	size_t depth = 0;

	while (frame_at(a, depth) && !compare_at(a, b, depth))
		depth++;
	return depth;
}

static int compare_stack_times(const void *left, const void *right)
{
	const struct stack_time *a = left, *b = right;

	return strcmp(a->kernel_entry, b->kernel_entry) ?: compare_at(a, b, common_depth(a, b));
}

void stack_times_sort(stack_time_vec *times)
{
	vec_sort(times, compare_stack_times);
}

/* Its stacks are in order, so the first and the last have the least in common. */
static void add_stack_time(struct place *place, const struct stack_time *time)
{
	vec_push(&place->times, time);
	place->total_ns += time->total_ns;
	place->count += time->count;
	place->depth = common_depth(place->times.at[0], time);
	place->parts = compare_at(place->times.at[0], time, place->depth);
}

/* The largest run of a place's stacks that has one more frame in common. */
struct branch {
	size_t from, to;
	u64 total_ns;
};

static struct branch largest_branch(const struct place *place)
{
	struct branch largest = {}, branch = {};

	for (size_t i = 0; place->parts && !place->nr_addresses && i < place->times.len; i++) {
		if (compare_at(place->times.at[branch.from], place->times.at[i], place->depth))
			branch = (struct branch){ i };
		branch.to = i + 1;
		branch.total_ns += place->times.at[i]->total_ns;
		if (branch.total_ns > largest.total_ns)
			largest = branch;
	}
	return largest;
}

static void split(place_vec *places, struct place *place, struct branch branch)
{
	struct place taken = { .split_at = place->depth }, left = taken;

	for (size_t i = 0; i < place->times.len; i++)
		add_stack_time(i >= branch.from && i < branch.to ? &taken : &left,
			       place->times.at[i]);
	left.remainder = left.depth == place->depth;
	vec_free(&place->times);
	*place = taken;
	vec_push(places, left);
}

/* Makes the split that names the callers of the most time, and says whether there was one. */
static bool split_best(place_vec *places, u64 least_ns, size_t room)
{
	struct branch best = {};
	struct place *chosen = NULL;
	size_t nr_large = 0;

	vec_for_each(place, places)
		nr_large += place->total_ns >= least_ns;
	vec_for_each(place, places) {
		struct branch branch =
			place->total_ns >= least_ns ? largest_branch(place) : (struct branch){};
		u64 left_ns = place->total_ns - branch.total_ns;
		bool is_free = percent(left_ns, place->total_ns) < NEGLIGIBLE_PERCENT;

		if (branch.total_ns >= least_ns && branch.total_ns > best.total_ns &&
		    (is_free || (nr_large < room && left_ns >= least_ns))) {
			best = branch;
			chosen = place;
		}
	}
	if (chosen)
		split(places, chosen, best);
	return chosen;
}

static bool is_scattered(const struct place *place, u64 least_ns)
{
	const struct frame *frame = frame_at(place->times.at[0], 0);

	return frame && !frame->symbol && (place->total_ns < least_ns || place->nr_addresses);
}

/* Unnamed code has a place for each address. The small ones of a file are told as what they are. */
static void add_place(place_vec *places, struct place *place, u64 least_ns)
{
	const struct stack_time *time = place->times.at[0];

	for (size_t i = places->len; is_scattered(place, least_ns) && i-- > 0;) {
		struct place *earlier = &places->at[i];
		const struct stack_time *other = earlier->times.at[0];

		if (!streq(other->kernel_entry, time->kernel_entry) || !frame_at(other, 0) ||
		    frame_at(other, 0)->symbol ||
		    !streq(frame_file(frame_at(other, 0)), frame_file(frame_at(time, 0))))
			break;
		if (!is_scattered(earlier, least_ns))
			continue;
		earlier->nr_addresses = (earlier->nr_addresses ?: 1) + 1;
		vec_for_each(each, &place->times)
			add_stack_time(earlier, *each);
		vec_free(&place->times);
		return;
	}
	vec_push(places, *place);
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->times.at[0], b->times.at[0]);
}

void places_make(place_vec *places, const stack_time_vec *times, size_t room)
{
	struct place place = {};
	u64 least_ns = 0;

	vec_for_each(time, times)
		least_ns += time->total_ns;
	least_ns = least_ns * LEAST_DETAIL_PERCENT / 100;
	vec_for_each(time, times) {
		add_stack_time(&place, time);
		if (time != vec_last(times) && streq(time->kernel_entry, time[1].kernel_entry) &&
		    !compare_at(time, time + 1, 0))
			continue;
		add_place(places, &place, least_ns);
		place = (struct place){};
	}
	while (split_best(places, least_ns, room))
		;
	vec_sort(places, compare_places);
}

void places_free(place_vec *places)
{
	vec_for_each(place, places)
		vec_free(&place->times);
	vec_free(places);
}

/* How many frames are alike from @a and @b on, going by @step, up to @most. */
static size_t count_alike(const struct frame *const *a, const struct frame *const *b, ssize_t step,
			  size_t most)
{
	ssize_t count = 0;

	while ((size_t)count < most && !compare_frames(a[count * step], b[count * step]))
		count++;
	return count;
}

stack_id place_stack(const struct place *place, struct stacks *stacks)
{
	const struct stack_time *model = place->times.at[0];
	const struct frame *const *frames = model->frames.at;
	/* From the inner end outwards, and from `first` inwards and outwards. */
	size_t inner = model->first, middle = inner, outer = model->frames.len - model->first;
	__autovec frame_vec common = {};
	bool differ = false;

	vec_for_each(each, &place->times) {
		const struct stack_time *time = *each;
		const struct frame *const *others = time->frames.at;

		if (!frames || !others)
			return NO_STACK;
		inner = count_alike(frames, others, 1, MIN(inner, time->first));
		middle = MIN(middle, time->first);
		middle = middle ? count_alike(frames + model->first - 1, others + time->first - 1,
					      -1, middle) :
				  0;
		outer = count_alike(frames + model->first, others + time->first, 1,
				    MIN(outer, time->frames.len - time->first));
		differ |= inner < MAX(model->first, time->first);
	}
	for (size_t i = 0; i < inner; i++)
		vec_push(&common, frames[i]);
	if (differ && inner)
		vec_push(&common, NULL);
	for (size_t i = MAX(inner, model->first - middle); i < model->first + outer; i++)
		vec_push(&common, frames[i]);
	return stacks_of_frames(stacks, &common);
}

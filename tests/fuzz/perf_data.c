// SPDX-License-Identifier: GPL-2.0-only
/* perf.data, as a file or in the form for pipes, up to the stacks that its samples have. */
#include "fuzz.h"

#include <sys/mman.h>

#include "event/machine.h"
#include "perf/callchain.h"
#include "source/input.h"

struct seen {
	struct machine *machine;
	u64 time_ns;
};

static void touch(const void *bytes, size_t len)
{
	__cleanup(writer_free) struct writer copy = {};

	if (len)
		writer_bytes(&copy, bytes, len);
}

static void check_order(struct seen *seen, u64 time_ns)
{
	assert(time_ns >= seen->time_ns && time_ns <= INT64_MAX);
	seen->time_ns = time_ns;
}

static void take_sample(void *arg, struct stored_event *stored, struct sample *sample)
{
	struct event event = { .stack = stored->stack };
	struct seen *seen = arg;

	check_order(seen, sample->time_ns);
	assert(sample->cpu >= 0 && (stored->format || !sample->record));
	touch(sample->record, sample->record_size);
	touch(sample->registers,
	      sample->kind	? 0 :
	      sample->registers ? __builtin_popcountll(stored->registers) * sizeof(u64) :
				  0);
	if (!sample->chain)
		return;
	/* A chunk holds many records, so the sanitizer would not see a read from the next one. */
	assert(sample->record_size + sample->chain->nr_addresses * sizeof(u64) +
		       sample->chain->user_stack_bytes <=
	       UINT16_MAX);
	sample->event = &event;
	callchain_resolve(seen->machine, sample);
}

static void take_change(void *arg, const struct task_change *change)
{
	if (change->kind != CHANGE_PRESENT)
		check_order(arg, change->time_ns);
	assert(change->task.tid > 0 && (!change->name || strlen(change->name) <= UINT16_MAX));
}

static void take_mmap(void *arg, const struct mmap_event *mapping)
{
	spaces_mmap(((struct seen *)arg)->machine->spaces, mapping);
}

static void take_loss(void *arg, unsigned int device, const struct loss *loss, u64 count)
{
	assert(!loss || loss->from_ns <= loss->to_ns);
}

static void take_gap(void *arg, const char *text)
{
	assert(*text);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__cleanup(machine_freep) struct machine *machine = machine_new(NULL);
	__autoerror struct error err = {};
	struct seen seen = { machine };
	struct event_clock clock = {};
	struct input input = {
		.machine = machine,
		.clock = &clock,
		.sink = { take_sample, take_change, take_mmap, take_loss, NULL, take_gap, &seen },
	};
	int fd = memfd_create("perf.data", MFD_CLOEXEC), r;

	if (!size ||
	    !perf_data_reader.recognizes((const char *)data, MIN(size, INPUT_MAGIC_BYTES)) ||
	    pwrite(fd, data, size, 0) != (ssize_t)size) {
		close(fd);
		return FUZZ_REJECT;
	}
	r = input_open_fd(&input, fd, "perf.data", &err);
	if (r == 0) {
		assert(input.target.cpus && input.start_ns);
		machine_want_stacks(machine, false);
		vec_for_each(event, &input.stored.events)
			(*event)->wanted = true;
		r = input.ops->start(&input, &err) ?: 1;
	}
	while (r > 0)
		r = input_read(&input, &err);
	fuzz_accepted(r, &err);
	input_close(&input);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Takes samples with perf_event_open() itself, and drives libunwind the way perf does. */
#include "stack_samples.h"

#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>
#include <libunwind.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include <kscope/sampling.h>
#include "arch/unwind.h"
#include "stack/spaces.h"
#include "symbol/module.h"
#include "unit.h"

#define RING_BYTES (16 << 20)
#define START_UP_MS 20
#define PERIOD_NS 200000

int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
				       unw_proc_info_t *, int, void *);

/* On one CPU, so that one ring holds the samples of all its threads. */
static pid_t launch(const char *const *command, int cpu)
{
	pid_t pid = fork();
	cpu_set_t cpus = {};

	assert_true(pid >= 0);
	if (pid)
		return pid;
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	raise(SIGSTOP);
	execv(command[0], (char **)command);
	_exit(127);
}

static void wait_until_stopped(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_true(WIFSTOPPED(status));
}

static void pause_while_running(pid_t pid)
{
	assert_int_equal(waitpid(pid, NULL, WNOHANG), 0);
	usleep(2000);
}

static long cpu_time_ms(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	assert_int_equal(clock_getcpuclockid(pid, &clock), 0);
	clock_gettime(clock, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void read_ring(struct sampled *run)
{
	const struct perf_event_mmap_page *ring = run->ring;
	const struct perf_event_header *header;

	for (u64 at = 0; at < ring->data_head; at += header->size) {
		const u64 *abi, *size;

		header = run->ring + ring->data_offset + at;
		abi = (const u64 *)(header + 1);
		if (header->type != PERF_RECORD_SAMPLE || *abi != PERF_SAMPLE_REGS_ABI_64)
			continue;
		size = abi + 1 + __builtin_popcountll(unwind_register_mask());
		vec_push(&run->inputs,
			 ((struct unwind_input){ spaces_find(run->spaces, run->pid), abi + 1,
						 size + 1,
						 *size ? size[1 + *size / sizeof(u64)] : 0 }));
	}
}

void sampled_run(struct sampled *run, const char *const *command, enum sampled_threads threads)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = unwind_register_mask(),
		.sample_stack_user = STACK_COPY_BYTES,
		.inherit = threads == ALL_THREADS,
	};
	int cpu = sched_getcpu();
	__autofree char *memory = NULL;
	__autoclose int event = -1;
	volatile struct perf_event_mmap_page *ring;

	skip_if_emulated("perf_event_open");
	*run = (struct sampled){ launch(command, cpu), .spaces = spaces_new(NULL),
				 .unwinder = unwinder_new() };
	wait_until_stopped(run->pid);
	event = syscall(SYS_perf_event_open, &attr, run->pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	assert_true(event >= 0);
	kill(run->pid, SIGCONT);

	/* Samples are dropped until there is a ring, and again once it is full. */
	while (cpu_time_ms(run->pid) < START_UP_MS)
		pause_while_running(run->pid);
	ring = run->ring = mmap(NULL, RING_BYTES + getpagesize(), PROT_READ | PROT_WRITE,
				MAP_SHARED, event, 0);
	assert_ptr_not_equal(run->ring, MAP_FAILED);
	while (ring->data_head < RING_BYTES - 2 * STACK_COPY_BYTES)
		pause_while_running(run->pid);
	kill(run->pid, SIGSTOP);
	wait_until_stopped(run->pid);

	memory = xasprintf("/proc/%d/mem", run->pid);
	run->memory = open(memory, O_RDONLY | O_CLOEXEC);
	hash_init(&run->words, sizeof(u64), sizeof(u64));
	read_ring(run);
	assert_in_range(run->inputs.len, 500, RING_BYTES);
}

void sampled_free(struct sampled *run)
{
	kill(run->pid, SIGKILL);
	waitpid(run->pid, NULL, 0);
	close(run->memory);
	hash_free(&run->words);
	munmap(run->ring, RING_BYTES + getpagesize());
	vec_free(&run->inputs);
	unwinder_free(run->unwinder);
	spaces_free(run->spaces);
}

struct backtrace backtrace_of(struct unwinder *unwinder, const struct unwind_input *input)
{
	struct backtrace trace;

	trace.len = unwind(unwinder, input, trace.addresses, MAX_FRAMES, &trace.whole);
	return trace;
}

struct oracle {
	struct sampled *run;
	const struct unwind_input *input;
	bool lacked_cfi;
};

static int search_eh_frame(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need,
			   struct oracle *oracle)
{
	const struct mapping *mapping = space_find(oracle->input->space, ip);
	GElf_Phdr segment;

	for (int i = 0; mapping && gelf_getphdr(module_elf(mapping->module), i, &segment); i++) {
		u64 at = mapping->bias + segment.p_vaddr;
		struct {
			u8 version, pointer_encoding, count_encoding, table_encoding;
			u32 pointer, count;
		} header;
		unw_dyn_info_t table = { .format = UNW_INFO_FORMAT_REMOTE_TABLE,
					 .start_ip = mapping->start,
					 .end_ip = mapping->end };

		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		assert_int_equal(pread(oracle->run->memory, &header, sizeof(header), at),
				 sizeof(header));
		assert_int_equal(header.count_encoding, DW_EH_PE_udata4);
		table.u.rti.segbase = at;
		table.u.rti.table_data = at + sizeof(header);
		table.u.rti.table_len = header.count;
		return UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need, oracle);
	}
	return -UNW_ENOINFO;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need,
			  void *argument)
{
	struct oracle *oracle = argument;
	int ret = search_eh_frame(space, ip, info, need, oracle);

	oracle->lacked_cfi |= ret < 0;
	return ret;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
	return -UNW_ENOINFO;
}

static bool read_word(struct sampled *run, u64 address, u64 *value)
{
	const u64 *known = hash_find(&run->words, &address);

	if (known)
		*value = *known;
	else if (pread(run->memory, value, sizeof(*value), address) > 0)
		*(u64 *)hash_insert(&run->words, &address) = *value;
	else
		return false;
	return true;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
		      void *argument)
{
	const struct oracle *oracle = argument;
	const struct unwind_input *input = oracle->input;
	s64 offset = address - input->registers[arch_sample_index[ARCH_SP]];

	if (offset >= 0 && offset + sizeof(*value) <= input->stack_bytes) {
		memcpy(value, input->stack + offset, sizeof(*value));
		return 0;
	}
	/* The rest of the stack has changed since. Python has a frame of 64 KB. */
	if (offset > -4096 && offset < 128 * 1024)
		return -UNW_EINVAL;
	return read_word(oracle->run, address, value) ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
		      void *argument)
{
	const struct oracle *oracle = argument;

	if (number >= ARCH_NR_REGISTERS)
		return -UNW_EBADREG;
	*value = oracle->input->registers[arch_sample_index[number]];
	return 0;
}

struct backtrace backtrace_by_libunwind(struct sampled *run, const struct unwind_input *input)
{
	unw_accessors_t accessors = { .find_proc_info = find_proc_info,
				      .get_dyn_info_list_addr = get_dyn_info_list_addr,
				      .access_mem = access_mem,
				      .access_reg = access_reg };
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	struct oracle oracle = { run, input };
	struct backtrace trace = {};
	bool interrupted = false;
	unw_cursor_t cursor;
	int ret;

	unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
	assert_int_equal(unw_init_remote(&cursor, space, &oracle), 0);
	do {
		unw_word_t *address = &trace.addresses[trace.len];
		bool trampoline;

		unw_get_reg(&cursor, UNW_REG_IP, address);
		/* On x86-64 libunwind knows a trampoline only once it has stepped over it. */
		trampoline = ARCH_PC != ARCH_RA && unw_is_signal_frame(&cursor) > 0;
		ret = unw_step(&cursor);
		trampoline |= ARCH_PC == ARCH_RA && unw_is_signal_frame(&cursor) > 0;
		*address += trace.len && (trampoline || interrupted);
		interrupted = trampoline;
	} while (++trace.len < MAX_FRAMES && ret > 0 && !oracle.lacked_cfi);
	trace.whole = !ret && !oracle.lacked_cfi;
	unw_destroy_addr_space(space);
	return trace;
}

bool backtraces_equal(const struct backtrace *a, const struct backtrace *b)
{
	return a->len == b->len && a->whole == b->whole &&
	       memcmp(a->addresses, b->addresses, a->len * sizeof(u64)) == 0;
}

void backtrace_print(const char *title, struct space *space, const struct backtrace *trace)
{
	print_message("%s (%s):\n", title, trace->whole ? "whole" : "cut");
	for (size_t i = 0; i < trace->len; i++) {
		const struct mapping *mapping = space_find(space, trace->addresses[i]);

		print_message("  %s %#lx\n", mapping ? module_path(mapping->module) : "?",
			      trace->addresses[i] - (mapping ? mapping->bias : 0));
	}
}

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that deals in addresses: what a process has loaded, the kernel's memory, and what
 * an instruction stored. All of it reads the running machine, so what a replay needs must become a
 * fact.
 */
#pragma once

#include <gelf.h>
#include <linux/perf_event.h>

#include <kscope/target.h>

struct event;
struct kcore;
struct prof_dev;
struct store_decoder;

/* ==== Loaded files ==== */
/* For one that has to know what its target has loaded before it can choose its events. */

struct image {
	struct module *module;
	u64 bias;
};

typedef VEC(struct image) image_vec;

/*
 * A variable or function, also a static one, with its address in the process as st_value. If there
 * is none, the result is -ENOENT, there is no message, and @nearest has been offered the others.
 */
int images_find_symbol(const image_vec *images, struct nearest *nearest, GElf_Sym *symbol,
		       struct error *err);

/* From `open`: a launched command runs to its entry point, and is watched from there on. */
int prof_dev_load_command(struct prof_dev *dev, struct error *err);
/* Does that, and appends the files of @pid, which is one of prof_dev_processes(). */
int prof_dev_list_images(struct prof_dev *dev, pid_t pid, image_vec *images, struct error *err);

/*
 * From `open`, after that: each program that the command or a child starts waits at its entry point
 * for @loaded, which says whether to go on following it. All earlier samples have been delivered.
 * It does nothing with -p, --ptrace or --no-inherit, or in a source.
 */
typedef bool program_loaded_fn(struct prof_dev *dev, pid_t pid);
void prof_dev_follow_programs(struct prof_dev *dev, program_loaded_fn *loaded);
/* From @loaded: opens an event that was added since the start, for @pid and what that creates. */
int prof_dev_open_late(struct prof_dev *dev, struct event *event, pid_t pid, struct error *err);

/* ==== The kernel's memory ==== */
/* It is read through /proc/kcore. */

int kcore_open(struct kcore **result, struct error *err);
void kcore_free(struct kcore *kcore);
DEFINE_CLEANUP(struct kcore *, kcore_free)

/* Returns how many bytes it read, which is fewer if the kernel's memory ends first. */
size_t kcore_read(struct kcore *kcore, u64 address, void *bytes, size_t len);

/* Decimal or 0x hex, or bare hex with all 16 digits, as the kernel prints it. */
bool address_parse(const char *text, u64 *address);
/* Cuts any +OFFSET off @text. */
int address_take_offset(char *text, u64 *offset, struct error *err);

/* Of the kernel or a module. An unknown one is -ENOENT, and the message suggests another. */
int kernel_symbol_address(const char *wanted, u64 *address, struct error *err);

/* ==== Changes inside the kernel ==== */
/* With sampling.side_band, each of these is the `record` of a sample. */

struct ksymbol_record {
	struct perf_event_header header;
	u64 address;
	u32 len;
	u16 type, flags;
	char name[];
};

struct bpf_event_record {
	struct perf_event_header header;
	u16 type, flags;
	u32 id;
	u8 tag[8];
};

struct cgroup_record {
	struct perf_event_header header;
	u64 id;
	char path[];
};

struct text_poke_record {
	struct perf_event_header header;
	u64 address;
	u16 old_len, new_len;
	u8 bytes[]; /* the old ones, then the new */
};

/* ==== Stores ==== */
/* What an instruction stored, worked out from its bytes and the registers of a sample. */

/* The sample_regs_intr that the functions here expect, and two of its bits. */
extern const u64 store_register_mask;
extern const unsigned int store_ip_index, store_sp_index;

static inline u64 store_register(const u64 *registers, unsigned int perf_index)
{
	return registers[__builtin_popcountll(store_register_mask &
					      ((UINT64_C(1) << perf_index) - 1))];
}

/* Part of a register, or else a constant. */
struct store_operand {
	enum { OPERAND_UNKNOWN, OPERAND_CONSTANT, OPERAND_REGISTER } kind;
	u8 perf_index, shift_bits, size_bytes;
	u64 constant;
};

struct store {
	size_t offset;	/* in the code that it was decoded from */
	char bytes[48]; /* in hex */
	char text[96];
	unsigned int operation;
	unsigned int size_bytes;
	bool segmented; /* its address counts from a base that no sample has */
	struct store_operand source, base, index;
	u64 scale, displacement;
	struct store_operand swapped; /* what an exchange's register held before */
};

/* A value, before and after. */
struct store_effect {
	u64 old, data;
	bool has_old, has_data;
};

typedef VEC(struct store) store_vec;

/* Loads the disassembler. */
int store_decoder_open(struct store_decoder **result, struct error *err);
void store_decoder_free(struct store_decoder *decoder);

/*
 * The instruction that ends @end bytes into @code, if it has an operand in memory. @code should
 * start with a function; from anywhere else, decoding falls into step within a few instructions.
 */
bool store_decode(struct store_decoder *decoder, const u8 *code, size_t len, size_t end,
		  struct store *store);
/* Appends the instructions of a function that could be its `*pointer = result`. */
void store_find_results(struct store_decoder *decoder, const u8 *code, size_t len,
			store_vec *stores);

/* These take the registers as the instruction left them. A plain move changes none. */
u64 store_address(const struct store *store, const u64 *registers);
/* @effect comes with the old value, if that is known. */
void store_evaluate(const struct store *store, const u64 *registers, struct store_effect *effect);

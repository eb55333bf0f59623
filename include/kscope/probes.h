/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that puts probes into programs. One that is content with -e uprobe:... needs none
 * of this.
 *
 * It lists the target's files, searches them for functions, and reads where those return. It
 * gathers such places in a struct probe_sites, which prof_dev_add_probe() makes one event of. A
 * replay has no files to search: there, prof_dev_add_tagged() finds the event, and facts_saved()
 * what was learnt.
 */
#pragma once

#include <kscope/arch.h>
#include <kscope/event.h>

struct code_range;

/* ==== Files ==== */
/* The programs and libraries of a target, and the functions that they define. */

struct code_symbol {
	const char *name; /* as the file spells it */
	u64 address, size;
	bool exported;
	bool indirect; /* an IFUNC: this is the code that chooses the function */
};

typedef VEC(struct code_symbol) code_symbol_vec;

typedef VEC(struct code_range) code_range_vec;

enum code_role { CODE_PROGRAM, CODE_LIBRARY, CODE_UNLOADED };

struct code_file {
	char *path; /* as its process sees it */
	enum code_role role;
	struct elf_file *file;
	code_symbol_vec symbols; /* one function may be listed several times */
	struct Dwarf *dwarf;	 /* NULL until it is asked for */

	/* ---- The rest is the core's. ---- */
	bool debug_read;
	struct elf_file *debug; /* or NULL */
	struct dwarf_view *cfi; /* NULL until it is asked for */
	/* These are filled when they are needed. */
	code_range_vec by_address, parts, frames;
	bool frames_indexed;
};

struct code_files {
	VEC(struct code_file *) all;
	struct roots *roots;
};

void code_files_init(struct code_files *files);
void code_files_free(struct code_files *files);

/* The program and libraries of a running process. */
int code_files_add_process(struct code_files *files, pid_t pid, struct error *err);
/* The program and libraries of a target's tasks, or of its command @program. */
int code_files_add_target(struct code_files *files, const struct target *target,
			  const char *program, struct error *err);
/* Whether @path is this very file. */
bool code_file_is(const struct code_file *file, const char *path);

/* Takes @fd. A file that is known already keeps its role. NULL if it is not ELF. */
struct code_file *code_files_add(struct code_files *files, int fd, const char *path,
				 enum code_role role);

/* For a probe_request. It stays the file's. */
int code_file_fd(const struct code_file *file);
bool code_file_is_64_bit(const struct code_file *file);
/* Whether one of its dynamic symbols, imported or exported, matches @glob. */
bool code_file_links(const struct code_file *file, const char *glob);

/* Reads from a link-time @address. Returns how many bytes, which is fewer where the segment ends. */
size_t elf_read_address(const struct elf_file *file, u64 address, void *bytes, size_t len);
/* Where the file has what it loads at a link-time @address. False unless that is code. */
bool elf_code_offset(const struct elf_file *file, u64 address, u64 *offset);

/* A bare name that is not in the working directory is sought in PATH. The caller frees it. */
char *probe_find_file(const char *name);

/* ==== Functions ==== */
/* From names and globs to the places to probe. */

enum code_frame {
	FRAME_AS_CALLED,   /* the return address is where the call left it */
	FRAME_BUILT,	   /* call frame information tells where it is */
	FRAME_UNDESCRIBED, /* nothing does */
};

#define FUNCTIONS_MAX 1024

struct function {
	char *name; /* demangled */
	struct code_file *file;
	u64 address, file_offset; /* of the probe, which may have to be a little past the start */
	u64 head;		  /* from where a jump leads straight to `address` */
	enum code_frame frame;
	const char *untimed; /* why its returns cannot be told, or NULL */
	bool is_start;	     /* and not some other place in a function */
	bool goroutine;	     /* it is Go code */
	bool shared;	     /* its code has another name too, whose calls count as its own */
	bool named;	     /* and not just matched by a glob */
	bool indirect;	     /* an IFUNC chose it, in kscope's own process */
};

struct function_search {
	struct code_files files;
	VEC(struct function) found; /* no two at one place */
	string_vec gaps;	    /* calls that these will not see */
};

/* @list is NAME[+OFFSET][@FILE][,...], where NAME may be a glob or a 0xADDRESS. */
int function_search_add(struct function_search *search, const char *list, struct error *err);
void function_search_free(struct function_search *search);

/*
 * Fills in what follows from the `file` and `address` of @function, which lie in @symbol unless that
 * is NULL. A start moves past Go's stack check, and past AVX instructions that the kernel cannot
 * probe. -EOPNOTSUPP if it still cannot probe there.
 */
int function_locate(struct function *function, const struct code_symbol *symbol, struct error *err);

/* ==== Probes ==== */
/*
 * One uprobe event at several places in a file, with fields that the kernel fetches. However many
 * places there are, it takes one event's descriptors, and one wait for the kernel as it is closed.
 */

#define PROBE_STRING 0

struct probe_field {
	char *name;
	int size; /* in bytes, negative if it is signed; or PROBE_STRING */
	bool floating;
};

enum exit_kind {
	EXIT_NONE,
	EXIT_OWN,     /* a return instruction of the function itself */
	EXIT_SHARED,  /* one that calls of something else may reach too */
	EXIT_RESUMED, /* the instruction after a call of it, for the ways out that are unknown */
};

struct probe_site {
	u64 file_offset;
	u64 semaphore_offset; /* 0 if it has none */
	string_vec operands;  /* for each field, as tracefs writes them: "%di", "-8(%bp)", "\5" */
	unsigned int file;    /* 0 for the probe's own; else 1 + its place in `other_fds` */

	/* What it is to a function, for the BPF program that sorts out its hits. */
	bool enters;
	enum exit_kind exit;
	struct jump_condition loop_jump; /* when it jumps back to the entry */
};

struct probe_sites {
	VEC(struct probe_field) fields;
	size_t nr_hidden; /* the last fields, which no format shows */
	VEC(struct probe_site) sites;
	VEC(int) other_fds;
	string_vec omissions; /* of fields, to warn of */
};

void probe_sites_free(struct probe_sites *sites);
/* The site at that place, which is added if it is new. */
struct probe_site *probe_sites_at(struct probe_sites *sites, unsigned int file, u64 file_offset);
/* "PATH:OFFSET(SEMAPHORE)" */
void probe_site_write_place(const struct probe_site *site, const char *path, struct writer *out);
/* " NAME=OPERAND:TYPE" */
void probe_field_write_fetch(const struct probe_field *field, const char *operand,
			     struct writer *out);

/* Whether tracefs understands this operand. If not, a BPF program has to fetch it. */
bool fetch_suits_tracefs(const char *text);

struct probe_request {
	const char *name;
	int fd; /* of the file; borrowed */
	struct probe_sites sites;
	u64 tag;	   /* event.tag. Probes that share one are a single event in a replay */
	const char *about; /* what the places are, for the listing of a recording; may be NULL */
};

/* From `open`: adds a uprobe at places that the profiler has found, and takes those over. */
int prof_dev_add_probe(struct prof_dev *dev, struct probe_request *request, struct event **event,
		       struct error *err);
/* With --input, in place of that: adds the file's probe that had @tag. NULL if there is none. */
int prof_dev_add_tagged(struct prof_dev *dev, u64 tag, struct event **event, struct error *err);

/* ==== Where calls end ==== */
/*
 * The kernel's return probe replaces the return address on the stack. That breaks exceptions,
 * cancellation, coroutines and Go, so kscope never sets one: it probes return instructions. They
 * are found by following the code from the entry, into the parts that the compiler split off and
 * into the functions that it jumps to. Those also return for other callers, so a hit there counts
 * only if a call is open at that place on the stack (see below). A wrong guess at where a
 * jump leads therefore costs traps, but never gives a false return.
 */

struct flow_exit {
	struct code_file *file;
	u64 file_offset;
	enum exit_kind kind;
	u64 address;
	bool gives_argument; /* it is a jump to a function that returns its first argument */
};

/* A jump of the function to its entry, after which a hit there is no call. */
struct loop_jump {
	u64 file_offset;
	struct jump_condition condition;
};

struct function_flow {
	VEC(struct loop_jump) loop_jumps;
	bool has_unprobed_loop; /* one of those cannot be probed */
	VEC(struct flow_exit) exits;
	const char *escapes; /* how a call may return unseen, as "through ...", or NULL */
};

enum flow_goal {
	FLOW_LOOPS,   /* only the jumps back to the entry */
	FLOW_EXITS,   /* also the exits that its code leads to */
	FLOW_RESULTS, /* but a jump to memset() or the like is an exit, and is not followed */
	/* The next two read all of the file's code, if they have to. */
	FLOW_RESUMES,	/* also with EXIT_RESUMED */
	FLOW_EXCLUSIVE, /* and an EXIT_OWN is proven to end only calls of this function */
};

/* May add libraries to @files. Fails, with the reason, if it may return but no exit is found. */
int function_flow_read(struct code_files *files, const struct function *function,
		       enum flow_goal goal, struct function_flow *flow, struct error *err);
void function_flow_free(struct function_flow *flow);

/* ==== Cheaper places ==== */
/*
 * The kernel emulates a probed jump or push. It steps over other instructions, a return included,
 * which takes a second and slower trap. These places tell a call's arguments and its result at less
 * cost, but not when it began or ended. Where the code does not prove one, the entry or the return
 * instruction is given.
 */

/* How far past its start the stack and the first @nr_arguments are still as they came. */
u64 function_cheap_entry(struct code_files *files, const struct function *function,
			 unsigned int nr_arguments);

/* What the registers at a place tell of the return instruction that follows. */
struct call_ending {
	bool returns; /* at once: without another jump or a call */
	struct register_sum result, sp;
};

struct result_place {
	u64 file_offset;
	struct jump_condition condition; /* never true, unless the place is a jump */
	u8 tested;			 /* the register of that, as perf numbers it */
	struct call_ending endings[2];	 /* if it is false, and if it is true */
};

typedef VEC(struct result_place) result_place_vec;

/*
 * Adds the places that tell of the exits in the function's own file, but for those that are there.
 * With @early they may lie before the function's last stores. A call may be told of twice, if
 * @places has those of a function that shares its code.
 */
void function_find_results(struct code_files *files, const struct function *function, bool early,
			   result_place_vec *places);
struct result_place result_place_of_return(u64 file_offset);
/* From the @registers of a hit, which are those of @mask. False if no return follows this time. */
bool result_place_read(const struct result_place *place, u64 mask, const u64 *registers,
		       u64 *result, u64 *sp);

/* ==== Open calls ==== */
/*
 * The calls that have yet to return, by their place on a stack. Threads and counts of depth would
 * mislead: coroutines share a thread or move to another, and longjmp() and exceptions skip returns.
 */

/* What the kernel fetches at an entry or an exit. */
struct call_fields {
	u64 sp, return_address;
	u64 preserved[ARCH_NR_PRESERVED];
	u64 goroutine, stack_end;
};

/* Append those to the fields of an event, as NAME0 and so on, and to the operands of one of its sites. */
void call_fields_declare(struct probe_sites *sites, const char *name);
void call_fields_fetch(struct probe_site *site, enum exit_kind kind, bool goroutine);

/* What an entry and its return have in common. */
struct call_place {
	struct call_key {
		u32 pid, function;
		u64 goroutine;
		u64 frame; /* the stack pointer; less the end of its stack if that can move, as Go's */
		u64 aside; /* 0 for the latest call at this place */
	} key;
	u64 return_address;
	u64 registers; /* a digest of the preserved ones */
};

/* @kind is EXIT_NONE at an entry. @function is any number that tells the functions apart. */
struct call_place call_place_of(const struct call_fields *fields, pid_t pid, u32 function,
				enum exit_kind kind, bool goroutine);

struct open_call {
	u64 return_address, registers;
	u64 time_ns, entry_ip;
};

struct open_calls {
	struct hash calls;
	size_t max_calls;
	u64 forgotten;	/* the older half goes when there are too many */
	u64 mismatched; /* returns that fitted a call in all but the registers */
};

void open_calls_init(struct open_calls *open, size_t max_calls);
void open_calls_free(struct open_calls *open);

void open_calls_enter(struct open_calls *open, const struct call_place *place, u64 time_ns,
		      u64 entry_ip);
/* Takes away the call that a hit at an exit ends. False if it ends none. */
bool open_calls_leave(struct open_calls *open, const struct call_place *place, enum exit_kind kind,
		      struct open_call *call);

/* ==== Pairing a uprobe with its uretprobe ==== */

/* Whether they are the uprobe and the uretprobe of one function. */
bool probes_frame_a_call(const struct event *entry, const struct event *exit);

bool probe_is_in_go(const struct event *event);

/*
 * Gives one of such a pair more variables, before it is opened. They are the same at a call's entry
 * and return. `_frame` is lower for the calls that it makes, `_caller` is its return address, and
 * `_goroutine` is 0 outside Go.
 */
void probe_add_frames(struct event *event);

/* ==== Static probes ==== */
/* A program lists them in its .note.stapsdt section. */

struct usdt_argument {
	int size; /* in bytes, negative if it is signed */
	bool floating;
	char *operand;	     /* as in a probe_site; NULL if it cannot be fetched, */
	const char *problem; /* and then this says why */
};

typedef VEC(struct usdt_argument) usdt_argument_vec;

/* One place of a probe. A macro that is expanded or inlined again makes another. */
struct usdt_probe {
	char *provider, *name;
	u64 address, base, semaphore; /* as the note gives them, */
	char *argument_text;	      /* and this too */
	u64 file_offset;
	u64 semaphore_offset; /* in the file; 0 if it has none */
	usdt_argument_vec arguments;
};

typedef VEC(struct usdt_probe) usdt_vec;

/* What is NULL or 0 matches anything. */
struct usdt_pattern {
	const char *provider, *name;
	u64 address;
};

/*
 * Appends the matches, in order of provider and name; it is an error if there is none. @label is
 * what messages call the file.
 */
int usdt_require(const char *path, const char *label, const struct usdt_pattern *pattern,
		 usdt_vec *probes, struct error *err);
void usdt_vec_free(usdt_vec *probes);

/* How many of @probes, from @first on, are places of one probe. */
size_t usdt_count_places(const usdt_vec *probes, const struct usdt_probe *first);
/*
 * Describes the field, but for its name, that holds argument @index at all @count places. Returns
 * why there can be none, or NULL.
 */
const char *usdt_common_field(const struct usdt_probe *places, size_t count, size_t index,
			      struct probe_field *field);
/* How a field of @size gets @argument, for the caller to free. */
char *usdt_fetch(const struct usdt_argument *argument, int size);

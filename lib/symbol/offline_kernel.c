// SPDX-License-Identifier: GPL-2.0-only
/*
 * The symbols of a recorded kernel. Any table of the same build will do for the kernel itself, since
 * KASLR moves it as a whole. Modules load at new addresses each time, so a table serves for one only
 * if it has that module where the recording has it.
 */
#include "symbol/offline_private.h"

#include "base/string_pool.h"
#include "symbol/debug_file.h"
#include "symbol/kallsyms.h"
#include "symbol/modules.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MAX_LOADED 65536
#define MAX_LOADED_NAME_BYTES (16 << 20)
#define MAX_KALLSYMS_BYTES (256 << 20)
#define NOTES_BYTES 4096

enum table { TABLE_CACHED, TABLE_VMLINUX, TABLE_RUNNING, NR_TABLES };

/* A module, or code that has a single name. */
struct loaded_code {
	u64 start, end;
	const char *module;
	const char *name; /* NULL for a module */
	struct build_id id;
	struct kallsyms *table; /* that agrees with a module */
	bool table_sought;
};

struct offline_kernel {
	struct kallsyms_source source;
	struct offline *offline;
	struct kallsyms *user;

	struct build_id id;
	char *reference;
	u64 reference_address;
	VEC(struct loaded_code) loaded; /* sorted and disjoint */
	struct string_pool names;

	struct kallsyms *tables[NR_TABLES];
	bool tried[NR_TABLES];
	struct kallsyms *lookalike;
	bool lookalike_sought, lookalike_hidden;
	struct kallsyms *core; /* one of those */
	u64 shift;	       /* from a recorded address to that in `core` */
	bool core_sought, missed_module;
};

static struct kallsyms *read_cached(const struct offline_kernel *kernel)
{
	__autofree char *path = offline_cache_path(kernel->offline, &kernel->id, "kallsyms");
	__autoclose int fd = path ? open_recorded_path(AT_FDCWD, path) : -ENOENT;
	__autofree char *text = NULL;
	__cleanup(fclosep) FILE *file = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size ||
	    status.st_size > MAX_KALLSYMS_BYTES)
		return NULL;
	text = xreallocarray(NULL, status.st_size, 1);
	if (pread(fd, text, status.st_size, 0) == status.st_size)
		file = fmemopen(text, status.st_size, "r");
	return file ? kallsyms_from_text(file) : NULL;
}

static bool is_vmlinux(struct elf_file *file, void *id)
{
	return is_recorded_build_id(id, &file->build_id) && elf_has_symtab(file->elf);
}

static struct kallsyms *read_vmlinux(struct offline_kernel *kernel)
{
	const struct offline *offline = kernel->offline;
	const char *release = offline->release;
	__cleanup(string_vec_free) string_vec paths = {};
	__cleanup(elf_file_freep) struct elf_file *file = NULL;
	char hex[BUILD_ID_PATH_BYTES];

	if (offline->cache) {
		vec_push(&paths, offline_cache_path(offline, &kernel->id, "elf"));
		vec_push(&paths, offline_cache_path(offline, &kernel->id, "debug"));
	}
	vec_push(&paths, xstrdup("/vmlinux"));
	vec_push(&paths, xstrdup("/boot/vmlinux"));
	vec_push(&paths, xasprintf("/boot/vmlinux-%s", release));
	vec_push(&paths, xasprintf("/lib/modules/%s/build/vmlinux", release));
	vec_push(&paths, xasprintf(DEBUG_DIRECTORY "/boot/vmlinux-%s", release));
	vec_push(&paths, xasprintf(DEBUG_DIRECTORY "/lib/modules/%s/vmlinux", release));
	vec_push(&paths,
		 xasprintf(DEBUG_DIRECTORY "/.build-id/%s.debug", build_id_path(&kernel->id, hex)));
	file = debug_file_search(offline->roots, &paths, is_vmlinux, &kernel->id);
	return file ? kallsyms_from_elf(file->elf) : NULL;
}

/* @path holds bare ELF notes. */
static bool notes_have_id(const char *path, const struct build_id *recorded)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	char bytes[NOTES_BYTES];
	ssize_t len = fd < 0 ? 0 : read(fd, bytes, sizeof(bytes));
	struct elf_notes notes = { bytes, MAX(len, 0) };
	struct build_id id = {};

	if (elf_notes_next(&notes, "GNU", NT_GNU_BUILD_ID))
		build_id_set(&id, notes.body, notes.len);
	return is_recorded_build_id(recorded, &id);
}

static bool has_build_id(struct offline_kernel *kernel)
{
	if (!kernel->id.len)
		kernel->id = offline_build_id(kernel->offline, NULL, KERNEL_NAME);
	return kernel->id.len;
}

static bool has_running_id(struct offline_kernel *kernel)
{
	return has_build_id(kernel) && notes_have_id("/sys/kernel/notes", &kernel->id);
}

static struct kallsyms *read_kallsyms(void)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");

	return file ? kallsyms_from_text(file) : NULL;
}

/*
 * Without a build id, the running kernel is taken for the recorded one if its host, its release and
 * the address of its reference symbol are all the same.
 */
static struct kallsyms *get_lookalike(struct offline_kernel *kernel)
{
	struct kallsyms *table;
	u64 address;

	if (kernel->lookalike_sought || !kernel->reference_address || !kernel->offline->same_host ||
	    !kernel->offline->same_release)
		return kernel->lookalike;
	kernel->lookalike_sought = true;
	table = read_kallsyms();
	address = table ? kallsyms_address(table, kernel->reference) : 0;
	kernel->lookalike_hidden = table && !address;
	if (address == kernel->reference_address)
		return kernel->lookalike = table;
	kallsyms_free(table);
	return NULL;
}

bool offline_kernel_is_running(struct offline_kernel *kernel)
{
	return has_build_id(kernel) ? has_running_id(kernel) : get_lookalike(kernel) != NULL;
}

static struct kallsyms *get_table(struct offline_kernel *kernel, enum table which)
{
	if (!has_build_id(kernel))
		return which == TABLE_RUNNING ? get_lookalike(kernel) : NULL;
	if (kernel->tried[which])
		return kernel->tables[which];
	kernel->tried[which] = true;
	return kernel->tables[which] = which == TABLE_CACHED  ? read_cached(kernel) :
				       which == TABLE_VMLINUX ? read_vmlinux(kernel) :
				       has_running_id(kernel) ? read_kallsyms() :
								NULL;
}

static struct kallsyms *get_core(struct offline_kernel *kernel)
{
	if (kernel->core_sought || !kernel->reference_address)
		return kernel->core;
	for (enum table which = 0; which < NR_TABLES && !kernel->core; which++) {
		struct kallsyms *table = get_table(kernel, which);
		u64 address = table ? kallsyms_address(table, kernel->reference) : 0;

		kernel->core = address ? table : NULL;
		kernel->shift = address - kernel->reference_address;
	}
	kernel->core_sought = kernel->id.len;
	return kernel->core;
}

static bool find_in_module(struct kallsyms *table, const char *module, u64 address,
			   struct kernel_symbol *symbol)
{
	return table && kallsyms_find_code(table, address, symbol) && symbol->module &&
	       streq(symbol->module, module);
}

static bool starts_there(struct kallsyms *table, const struct loaded_code *code)
{
	struct kernel_symbol symbol;

	return !find_in_module(table, code->module, code->start - 1, &symbol) &&
	       find_in_module(table, code->module, code->start, &symbol);
}

static struct kallsyms *table_of_module(struct offline_kernel *kernel,
					const struct loaded_code *code)
{
	__autofree char *notes = NULL;
	struct kallsyms *running;

	if (starts_there(get_table(kernel, TABLE_CACHED), code))
		return kernel->tables[TABLE_CACHED];
	running = get_table(kernel, TABLE_RUNNING);
	if (!starts_there(running, code))
		return NULL;
	/* The running kernel has confirmed the name, so it is safe in a path. */
	notes = xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id",
			  (int)strlen(code->module) - 2, code->module + 1);
	return !code->id.len || notes_have_id(notes, &code->id) ? running : NULL;
}

/* The index of the first that ends above @address. */
static size_t first_above(const struct offline_kernel *kernel, u64 address)
{
	return vec_count_while(code, &kernel->loaded, code->end <= address);
}

static bool find_loaded(struct offline_kernel *kernel, struct loaded_code *code, u64 address,
			struct kernel_symbol *symbol)
{
	if (code->name) {
		*symbol = (struct kernel_symbol){ code->name, code->module, code->start };
		return true;
	}
	if (!code->table_sought)
		code->table = table_of_module(kernel, code);
	code->table_sought = true;
	kernel->missed_module |= !code->table;
	return find_in_module(code->table, code->module, address, symbol);
}

/* What follows one of these may be anything that the recording does not list. */
static bool marks_an_end(const char *name)
{
	return streq(name, "_etext") || streq(name, "_einittext") || streq(name, "_end");
}

static bool find(struct kallsyms_source *source, u64 address, struct kernel_symbol *symbol)
{
	struct offline_kernel *kernel = container_of(source, struct offline_kernel, source);
	size_t index = first_above(kernel, address);

	if (index < kernel->loaded.len && kernel->loaded.at[index].start <= address)
		return find_loaded(kernel, &kernel->loaded.at[index], address, symbol);
	if (!get_core(kernel) ||
	    !kallsyms_find_code(kernel->core, address + kernel->shift, symbol) || symbol->module ||
	    marks_an_end(symbol->name))
		return false;
	symbol->start -= kernel->shift;
	return true;
}

static u64 address_of(struct kallsyms_source *source, const char *name)
{
	struct offline_kernel *kernel = container_of(source, struct offline_kernel, source);
	u64 address = get_core(kernel) ? kallsyms_address(kernel->core, name) : 0;

	return address ? address - kernel->shift : 0;
}

static const char *problem(const struct kallsyms_source *source)
{
	const struct offline_kernel *kernel = container_of(source, struct offline_kernel, source);

	if (!kernel->reference_address)
		return "the recording does not say where the kernel was loaded; record as root";
	if (!kernel->core && !kernel->id.len && kernel->lookalike_hidden)
		return "no build id was recorded, and /proc/kallsyms hides its addresses; run as root, with kernel.kptr_restrict below 2, before the machine restarts";
	if (!kernel->core && !kernel->id.len)
		return "no build id was recorded, and the kernel is not known to be the running one; " RECORD_IDS;
	if (!kernel->core && kernel->tables[TABLE_RUNNING])
		return "/proc/kallsyms hides its addresses; run as root, with kernel.kptr_restrict below 2";
	if (!kernel->core)
		return "the recorded kernel is not the running one; unpack the output of perf archive in ~/.debug, or put its vmlinux in DIR and give --symfs DIR";
	if (kernel->missed_module)
		return "no table has some modules at their recorded addresses; read the recording on its machine, before that restarts";
	return NULL;
}

struct offline_kernel *offline_kernel_new(struct offline *offline, struct kallsyms *kallsyms)
{
	struct offline_kernel *kernel = NEW(struct offline_kernel);

	kernel->source = (struct kallsyms_source){ find, address_of, problem };
	kernel->offline = offline;
	kernel->user = kallsyms;
	string_pool_init(&kernel->names);
	kallsyms_set_source(kallsyms, &kernel->source);
	return kernel;
}

void offline_kernel_free(struct offline_kernel *kernel)
{
	kallsyms_set_source(kernel->user, NULL);
	for (enum table which = 0; which < NR_TABLES; which++)
		kallsyms_free(kernel->tables[which]);
	kallsyms_free(kernel->lookalike);
	string_pool_free(&kernel->names);
	vec_free(&kernel->loaded);
	free(kernel->reference);
	free(kernel);
}

/* Forgets what @code overlaps, and then adds it, if it has a module. */
static void replace(struct offline_kernel *kernel, struct loaded_code code)
{
	size_t first = first_above(kernel, code.start), last = first;
	struct loaded_code *at = kernel->loaded.at;

	if (code.end <= code.start)
		return;
	while (last < kernel->loaded.len && at[last].start < code.end)
		last++;
	if (last > first)
		memmove(at + first, at + last, (kernel->loaded.len - last) * sizeof(code));
	kernel->loaded.len -= last - first;
	if (!code.module || kernel->loaded.len >= MAX_LOADED ||
	    kernel->names.bytes >= MAX_LOADED_NAME_BYTES)
		return;
	code.module = string_pool_add(&kernel->names, code.module);
	code.name = string_pool_add(&kernel->names, code.name);
	vec_push(&kernel->loaded, code);
	at = kernel->loaded.at;
	memmove(at + first + 1, at + first, (kernel->loaded.len - 1 - first) * sizeof(code));
	at[first] = code;
}

/* The file snd-hda.ko.xz holds the module [snd_hda]. */
static char *module_name(const char *path)
{
	const char *base = path + directory_len(path);
	char *name;

	if (path[0] == '[')
		return xstrdup(path);
	name = xasprintf("[%.*s]", (int)strcspn(base, "."), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

void offline_map_kernel(struct spaces *spaces, const struct mmap_event *event)
{
	struct offline *offline = spaces_modules(spaces)->roots.offline;
	struct offline_kernel *kernel = offline->kernel;
	const char *reference = skip_prefix(event->path, KERNEL_NAME);
	__autofree char *name = NULL;

	if (!reference) {
		name = module_name(event->path);
		replace(kernel, (struct loaded_code){
					event->start, event->start + event->size, name,
					.id = offline_build_id(offline, event, event->path) });
	} else if (!kernel->reference) {
		kernel->reference = xstrdup(reference);
		kernel->reference_address = *reference ? event->file_offset : 0;
		kernel->id = offline_build_id(offline, event, KERNEL_NAME);
	}
}

void offline_set_kernel_symbol(struct spaces *spaces, u64 start, u64 size, const char *name,
			       bool is_bpf)
{
	const char *module = is_bpf ? "[bpf]" : KERNEL_NAME;

	replace(spaces_modules(spaces)->roots.offline->kernel,
		(struct loaded_code){ start, start + size, name ? module : NULL, name });
}

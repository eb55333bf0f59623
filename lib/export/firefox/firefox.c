// SPDX-License-Identifier: GPL-2.0-only
/* The Firefox Profiler's processed format, version 49. Its viewer upgrades that as it loads. */

#include "export/firefox/firefox_tables.h"
#include "export/formats.h"
#include "symbol/module.h"

struct firefox {
	const struct profile *profile;
	struct outfile *file;
	struct writer *out;
	struct rows libs;
	struct hash latest; /* a tid to the struct profile_thread * that had it last */
	timeline_vec samples;
};

static void write_member(struct writer *out, const char *name, const char *text)
{
	writer_printf(out, ",\"%s\":", name);
	write_json_string(out, text, strlen(text));
}

/* @value with its last @decimals digits as a fraction. */
static void write_fixed(struct writer *out, u64 value, u64 scale, unsigned int decimals)
{
	writer_u64(out, value / scale);
	writer_char(out, '.');
	writer_commit(out, put_digits(writer_reserve(out, decimals), value % scale, decimals));
}

static void write_ms(struct writer *out, u64 ns)
{
	write_fixed(out, ns, NSEC_PER_MSEC, 6);
}

/* To the microsecond, since further digits would be most of a compressed file. */
static void write_time(const struct firefox *f, u64 time_ns)
{
	u64 start_ns = MIN(f->profile->spec.start_ns, time_ns);

	write_fixed(f->out, (time_ns - start_ns) / NSEC_PER_USEC, 1000, 3);
}

static void write_meta(const struct firefox *f)
{
	static const char *const categories[][2] = {
		[FIREFOX_OTHER] = { "Other", "grey" },	   [FIREFOX_USER] = { "User", "yellow" },
		[FIREFOX_KERNEL] = { "Kernel", "orange" }, [FIREFOX_SCRIPT] = { "Script", "green" },
		[FIREFOX_OFF_CPU] = { "Off-CPU", "blue" },
	};
	const struct profile_spec *spec = &f->profile->spec;
	bool sampled = spec->unit == PROFILE_SAMPLED_NS && spec->period_ns;

	writer_string(f->out, "\"meta\":{\"preprocessedProfileVersion\":49,\"version\":24,"
			      "\"processType\":0,\"symbolicated\":true,\"markerSchema\":[],"
			      "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
			      "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
			      "\"threadCPUDelta\":\"µs\"},\"interval\":");
	write_ms(f->out, sampled ? spec->period_ns : NSEC_PER_MSEC);
	writer_string(f->out, ",\"startTime\":");
	write_ms(f->out, spec->start_wall_ns);
	write_member(f->out, "product", spec->title);
	write_member(f->out, "oscpu", "Linux");
	writer_string(f->out, ",\"categories\":[");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		writer_printf(f->out,
			      "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			      i ? "," : "", categories[i][0], categories[i][1]);
	writer_string(f->out, "]}");
}

/* The build id's first 16 bytes, read as a little-endian GUID, and an age of 0. */
static void write_breakpad_id(struct writer *out, const struct module *module)
{
	static const u8 order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	size_t len = 0;
	const u8 *id = module_build_id(module, &len);

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		writer_printf(out, "%02X", id && order[i] < len ? id[order[i]] : 0);
	writer_char(out, '0');
}

static void write_lib(const struct firefox *f, const struct module *module)
{
	const char *path = module_path(module);

	writer_string(f->out, "{\"codeId\":\"");
	write_build_id(f->out, module);
	writer_string(f->out, "\",\"breakpadId\":\"");
	write_breakpad_id(f->out, module);
	writer_char(f->out, '"');
	write_member(f->out, "name", basename(path));
	write_member(f->out, "debugName", basename(path));
	write_member(f->out, "path", path);
	write_member(f->out, "debugPath", path);
	write_member(f->out, "arch", f->profile->spec.arch ?: "");
	writer_char(f->out, '}');
}

enum sample_column { SAMPLE_STACK, SAMPLE_TIME, SAMPLE_WEIGHT, SAMPLE_CPU };

static void write_sample_column(struct firefox *f, struct firefox_tables *tables,
				enum sample_column column)
{
	static const char *const names[] = { "stack", "time", "weight", "threadCPUDelta" };
	u64 cpu_ns = 0;

	writer_printf(f->out, ",\"%s\":[", names[column]);
	vec_for_each(point, &f->samples) {
		if (point > f->samples.at)
			writer_char(f->out, ',');
		if (column == SAMPLE_STACK) {
			writer_u64(f->out, firefox_tables_stack(tables, point));
		} else if (column == SAMPLE_TIME) {
			write_time(f, point->time_ns);
		} else if (column == SAMPLE_CPU) {
			/* What is less than a microsecond carries over. */
			cpu_ns = cpu_ns % NSEC_PER_USEC + point->cpu_ns;
			writer_u64(f->out, cpu_ns / NSEC_PER_USEC);
		} else if (f->profile->spec.unit == PROFILE_NS) {
			write_ms(f->out, point->weight);
		} else {
			writer_u64(f->out, point->weight);
		}
		outfile_flush_if_full(f->file);
	}
	writer_char(f->out, ']');
}

static void write_samples(struct firefox *f, struct firefox_tables *tables)
{
	static const char *const weight_types[] = {
		[PROFILE_EVENTS] = "samples",  [PROFILE_SAMPLED_NS] = "samples",
		[PROFILE_NS] = "tracing-ms",   [PROFILE_BYTES] = "bytes",
		[PROFILE_COUNTED] = "samples",
	};

	writer_printf(f->out, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"%s\"",
		      f->samples.len, weight_types[f->profile->spec.unit]);
	write_sample_column(f, tables, SAMPLE_STACK);
	write_sample_column(f, tables, SAMPLE_TIME);
	write_sample_column(f, tables, SAMPLE_WEIGHT);
	/* The viewer scales its activity graph by this, so zeroes would leave that blank. */
	if (f->profile->has_cpu_time)
		write_sample_column(f, tables, SAMPLE_CPU);
	writer_char(f->out, '}');
}

static const struct profile_thread *latest_with(const struct firefox *f, pid_t tid)
{
	const struct profile_thread **thread = hash_find(&f->latest, &tid);

	return thread ? *thread : NULL;
}

static void write_name(const struct firefox *f, const char *member, const struct thread_key *key)
{
	__cleanup(writer_free) struct writer name = {};

	write_thread_name(&name, key);
	write_member(f->out, member, writer_text(&name));
}

/* The viewer needs distinct tids, and shows only one main thread for each process. */
static void write_identity(const struct firefox *f, const struct profile_thread *thread)
{
	const struct thread_key *key = &thread->key;
	const struct profile_thread *leader =
		key->pid == MERGED_PID ? NULL : latest_with(f, key->pid);

	writer_printf(f->out, "\"pid\":\"%d\",\"isMainThread\":%s,", key->pid,
		      leader == thread ? "true" : "false");
	if (latest_with(f, key->tid) == thread)
		writer_printf(f->out, "\"tid\":%d", key->tid);
	else
		writer_printf(f->out, "\"tid\":\"%d.%td\"", key->tid,
			      thread - f->profile->threads.at);
	write_name(f, "name", key);
	write_name(f, "processName", leader ? &leader->key : key);
}

static void write_thread(struct firefox *f, const struct profile_thread *thread)
{
	struct firefox_tables *tables = firefox_tables_new(f->profile, &f->libs);

	thread_timeline(thread, &f->samples);
	writer_string(f->out, "\n{");
	write_identity(f, thread);
	writer_string(f->out,
		      ",\"processType\":\"default\",\"processStartupTime\":0,"
		      "\"processShutdownTime\":null,\"unregisterTime\":null,\"pausedRanges\":[],"
		      "\"markers\":{\"length\":0,\"name\":[],\"startTime\":[],\"endTime\":[],"
		      "\"phase\":[],\"category\":[],\"data\":[]},"
		      "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],"
		      "\"functionSize\":[]},\"registerTime\":");
	write_time(f, f->samples.len ? f->samples.at[0].time_ns : 0);
	write_samples(f, tables);
	firefox_tables_write(tables, f->file);
	writer_char(f->out, '}');
	firefox_tables_free(tables);
}

static void write_threads(struct firefox *f)
{
	/* The viewer refuses a profile with no thread. */
	static const struct profile_thread nobody = { .key.name = "[no samples]" };

	vec_for_each(thread, &f->profile->threads) {
		const struct profile_thread **latest = hash_insert(&f->latest, &thread->key.tid);

		if (!*latest || (*latest)->last.time_ns <= thread->last.time_ns)
			*latest = thread;
	}
	vec_for_each(thread, &f->profile->threads) {
		if (thread > f->profile->threads.at)
			writer_char(f->out, ',');
		write_thread(f, thread);
	}
	if (!f->profile->threads.len) {
		*(const struct profile_thread **)hash_insert(&f->latest, &nobody.key.tid) = &nobody;
		write_thread(f, &nobody);
	}
}

void firefox_write(const struct profile *profile, struct outfile *file)
{
	struct firefox f = { profile, file, &file->out };

	rows_init(&f.libs, sizeof(struct module *));
	hash_init(&f.latest, sizeof(pid_t), sizeof(struct profile_thread *));

	writer_char(f.out, '{');
	write_meta(&f);
	writer_string(f.out, ",\n\"threads\":[");
	write_threads(&f);
	writer_string(f.out, "],\n\"libs\":[");
	for (size_t i = 0; i < rows_len(&f.libs); i++) {
		writer_string(f.out, i ? ",\n" : "");
		write_lib(&f, *(const struct module *const *)rows_at(&f.libs, i));
	}
	writer_string(f.out, "]}\n");

	rows_free(&f.libs);
	hash_free(&f.latest);
	vec_free(&f.samples);
}

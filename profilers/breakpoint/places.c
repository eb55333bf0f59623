// SPDX-License-Identifier: GPL-2.0-only
/* From ADDR|SYMBOL[+OFFSET][/LEN][:TYPE] to what the processor is to watch. */
#include <inttypes.h>

#include "breakpoint.h"

/* Its address and its size. */
#define SYMBOL_FACT "watched-symbol"

static int take_type(char *text, struct watched *watched, struct error *err)
{
	char *last = strrchr(text, ':');
	/* Two colons are part of a C++ name. */
	char *colon = last && (last == text || last[-1] != ':') ? last : NULL;
	const char *letters = colon ? colon + 1 : "w";

	if (!*letters || letters[strspn(letters, "rwx")])
		return error_usage(err, "'%s' is not a type; write w, rw or x, after any /LEN",
				   letters);
	watched->type = strchr(letters, 'x') ? HW_BREAKPOINT_X :
			strchr(letters, 'r') ? HW_BREAKPOINT_RW :
					       HW_BREAKPOINT_W;
	if (colon)
		*colon = '\0';
	return 0;
}

/* Leaves the length 0 if none is given. */
static int take_length(char *text, struct watched *watched, struct error *err)
{
	char *slash = strchr(text, '/');

	if (!slash)
		return 0;
	if (strlen(slash) != 2 || !strchr("1248", slash[1]))
		return error_usage(
			err, "'%s' is not a length; write 1, 2, 4 or 8, and -- before a command",
			slash + 1);
	watched->len = slash[1] - '0';
	*slash = '\0';
	return 0;
}

/* They share their breakpoints, so it has to be at one address in all of them. */
static int find_in_processes(struct prof_dev *dev, struct nearest *nearest, GElf_Sym *symbol,
			     struct error *err)
{
	const pid_vec *pids = prof_dev_processes(dev);

	vec_for_each(pid, pids) {
		__autovec image_vec images = {};
		u64 before = symbol->st_value;
		int r = prof_dev_list_images(dev, *pid, &images, err) ?:
				images_find_symbol(&images, nearest, symbol, err);

		if (pid > pids->at && (r == -ENOENT || (r == 0 && symbol->st_value != before)))
			return error_usage(
				err,
				"%s is not at the same address in %d and %d; watch one at a time",
				nearest->word, pids->at[0], *pid);
		if (r < 0)
			return r;
	}
	return pids->len ? 0 : -ENOENT;
}

static int find_symbol(struct prof_dev *dev, const char *name, struct watched *watched, u64 *size,
		       struct error *err)
{
	struct nearest nearest = { .word = name };
	GElf_Sym symbol = {};
	int r = find_in_processes(dev, &nearest, &symbol, err);

	if (r != -ENOENT || err->text) {
		watched->address = symbol.st_value;
		watched->of_process = true;
		*size = symbol.st_size;
		return r;
	}
	r = kernel_symbol_address(name, &watched->address, err);
	if (r == -ENOENT && !prof_dev_by_thread(dev)) {
		error_append(err, "\nFor a program's symbol, give -p, or -- and the command.");
	} else if (r == -ENOENT && nearest.best) {
		error_set(err, STATUS_USAGE, "no symbol %s in the target or the kernel", name);
		nearest_suggest(&nearest, "", err);
	} else if (r == -ENOENT) {
		error_prefix(err,
			     "not in the target's program or libraries, which may be stripped");
	}
	return r;
}

static int find_and_save_symbol(struct prof_dev *dev, const char *name, struct watched *watched,
				u64 *size, struct error *err)
{
	int r = find_symbol(dev, name, watched, size, err);

	if (r == 0)
		facts_save(dev->machine->facts, SYMBOL_FACT, fact_id(name),
			   (u64[]){ watched->address, *size }, 2 * sizeof(u64));
	return r;
}

static int recall_symbol(struct prof_dev *dev, const char *name, struct watched *watched, u64 *size,
			 struct error *err)
{
	size_t len;
	const char *saved = facts_saved(dev->machine->facts, SYMBOL_FACT, fact_id(name), &len);

	if (!saved || len != 2 * sizeof(u64))
		return error_usage(err,
				   "%s has no breakpoint on %s; name it as the recorded run did",
				   stored_path(dev->machine->stored), name);
	memcpy(&watched->address, saved, sizeof(u64));
	memcpy(size, saved + sizeof(u64), sizeof(u64));
	return 0;
}

/* As much of an object of @size bytes as one debug register covers. */
static u64 default_length(u64 address, u64 size)
{
	u64 len = sizeof(u64);

	while (len > 1 && (len > size || address % len))
		len /= 2;
	return len;
}

static int locate(struct prof_dev *dev, char *text, struct watched *watched, struct error *err)
{
	u64 offset, size = 0;
	int r = address_take_offset(text, &offset, err);

	if (r == 0 && !address_parse(text, &watched->address))
		r = (dev->machine->stored ? recall_symbol :
					    find_and_save_symbol)(dev, text, watched, &size, err);
	if (r < 0)
		return r;
	watched->address += offset;
	if (watched->type == HW_BREAKPOINT_X) {
		watched->len = sizeof(long);
		return 0;
	}
	if (!watched->len) {
		watched->len = default_length(watched->address, offset ? 0 : size);
		if (!offset && size > watched->len)
			output_warn(dev->output,
				    "%s has %" PRIu64 " bytes, and only the first %" PRIu64
				    " are watched; choose with %s+OFFSET/LEN",
				    text, size, watched->len, text);
	}
	if (watched->address % watched->len)
		return error_usage(err,
				   "0x%" PRIx64 " is not a multiple of %" PRIu64
				   ", as the processor needs; give a shorter length",
				   watched->address, watched->len);
	return 0;
}

int watched_parse(struct prof_dev *dev, const char *word, struct watched *watched,
		  struct error *err)
{
	__autofree char *text = xstrdup(word);
	int r = take_type(text, watched, err) ?: take_length(text, watched, err);

	if (r == 0)
		r = locate(dev, text, watched, err);
	if (r == 0)
		snprintf(watched->label, sizeof(watched->label), "0x%" PRIx64 "/%" PRIu64 ":%s",
			 watched->address, watched->len,
			 watched->type == HW_BREAKPOINT_X  ? "x" :
			 watched->type == HW_BREAKPOINT_RW ? "rw" :
							     "w");
	return r;
}

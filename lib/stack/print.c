// SPDX-License-Identifier: GPL-2.0-only
#include "stack/print.h"

#define UNKNOWN "Unknown"
#define INDENT 4
#define ADDRESS_COLUMNS 16

static void write_hex(struct writer *out, u64 value)
{
	writer_commit(out, put_hex(writer_reserve(out, DIGITS_MAX), value));
}

static void write_text(struct writer *out, const char *text)
{
	write_escaped(out, text, strlen(text));
}

static bool is_code(const struct frame *frame)
{
	return frame->kind == FRAME_KERNEL || frame->kind == FRAME_USER;
}

static const char *module_of(const struct frame *frame)
{
	return frame->module ? module_path(frame->module) : is_code(frame) ? UNKNOWN : "";
}

void frame_write_symbol(const struct frame *frame, struct writer *out)
{
	write_text(out, frame->symbol ?: UNKNOWN);
	if (frame->symbol && is_code(frame) && !frame->inlined) {
		writer_string(out, "+0x");
		write_hex(out, frame->symbol_offset);
	}
}

static void write_frame_line(const struct frame *frame, struct writer *out)
{
	char address[DIGITS_MAX];
	size_t digits = is_code(frame) ? put_hex(address, frame->address) - address : 0;

	writer_repeat(out, ' ', INDENT + ADDRESS_COLUMNS - digits);
	writer_bytes(out, address, digits);
	writer_char(out, ' ');
	frame_write_symbol(frame, out);
	if (is_code(frame)) {
		writer_string(out, " (");
		write_text(out, module_of(frame));
		writer_char(out, ')');
	}
	if (frame->file) {
		writer_string(out, is_code(frame) ? " " : " (");
		write_text(out, frame->file);
		writer_char(out, ':');
		writer_u64(out, frame->line);
		writer_string(out, is_code(frame) ? "" : ")");
	}
	writer_string(out, frame->inlined ? " (inlined)\n" : "\n");
}

static void write_json_member(struct writer *out, const char *opening, const char *text)
{
	writer_string(out, opening);
	write_json_string(out, text, strlen(text));
}

static void write_frame_object(const struct frame *frame, struct writer *out)
{
	writer_string(out, "{\"address\":\"0x");
	write_hex(out, frame->address);
	write_json_member(out, "\",\"symbol\":", frame->symbol ?: UNKNOWN);
	write_json_member(out, ",\"module\":", module_of(frame));
	if (frame->symbol && is_code(frame) && !frame->inlined) {
		writer_string(out, ",\"offset\":");
		writer_u64(out, frame->symbol_offset);
	}
	if (frame->file) {
		write_json_member(out, ",\"file\":", frame->file);
		writer_string(out, ",\"line\":");
		writer_u64(out, frame->line);
	}
	writer_string(out, frame->inlined ? ",\"inlined\":true}" : "}");
}

void stack_write_text(struct stacks *stacks, stack_id stack, struct writer *out)
{
	__autovec frame_vec frames = {};

	stacks_frames(stacks, stack, &frames);
	vec_for_each(frame, &frames)
		write_frame_line(*frame, out);
}

void stack_write_json(struct stacks *stacks, stack_id stack, struct writer *out)
{
	__autovec frame_vec frames = {};

	stacks_frames(stacks, stack, &frames);
	writer_string(out, ",\"stack\":[");
	vec_for_each(frame, &frames) {
		if (frame != frames.at)
			writer_char(out, ',');
		write_frame_object(*frame, out);
	}
	writer_char(out, ']');
}

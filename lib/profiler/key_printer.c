// SPDX-License-Identifier: GPL-2.0-only
/* The key stands in for the record, and printf() writes to a buffer instead of the output. */
#include <kscope/monitor.h>
#include <kscope/plan.h>

struct key_printer {
	struct prof_dev *dev;
	struct expr_env env;
	struct writer text;
	struct expr *expr;
};

void key_printer_free(struct key_printer *printer)
{
	if (!printer)
		return;
	expr_freep(&printer->expr);
	writer_free(&printer->text);
	free(printer);
}
DEFINE_CLEANUP(struct key_printer *, key_printer_free)

int key_printer_new(struct prof_dev *dev, const char *text, enum expr_kind kind,
		    struct key_printer **printer, struct error *err)
{
	static const struct expr_var number = { "key", EXPR_FIELD, .size = sizeof(u64) };
	static const struct expr_var string = { "key", EXPR_ARRAY, .size = 1, .is_text = true };
	__cleanup(key_printer_freep) struct key_printer *made = NEW(struct key_printer);
	__cleanup(expr_scope_free) struct expr_scope scope = { &made->env };
	int r;

	made->dev = dev;
	made->env = dev->machine->env;
	made->env.out = &made->text;
	made->text.fd = dev->output->text->fd;
	expr_scope_add(&scope, kind == EXPR_TEXT ? &string : &number);
	r = expr_compile(&scope, text, &made->expr, err);
	if (r < 0) {
		error_prefix(err, "printkey=");
		return r;
	}
	*printer = TAKE(made);
	return 0;
}

static void write_value(struct writer *out, enum expr_kind kind, const struct expr_value *value)
{
	if (kind == EXPR_TEXT)
		writer_bytes(out, value->text, value->text_len);
	else if (kind == EXPR_SIGNED)
		writer_s64(out, value->number);
	else
		writer_u64(out, value->number);
}

static const char *format_key(struct key_printer *printer, const void *bytes,
			      const struct plan_key *key)
{
	const struct prof_dev *dev = printer->dev;
	struct expr_input input = { bytes, key->size, .cpu = -1 };
	struct writer *text = &printer->text;
	struct expr_value value;

	text->len = 0;
	if (expr_eval(printer->expr, &input, &value) < 0) {
		output_gap(dev->output,
			   "printkey= fails on some keys, which are shown as they are: %s",
			   expr_fault(printer->expr));
		value = (struct expr_value){ *(const u64 *)bytes, input.record,
					     strnlen(input.record, key->size) };
		text->len = 0;
		write_value(text, key->kind, &value);
	} else if (!text->len) {
		write_value(text, expr_kind(printer->expr), &value);
	} else if (text->buf[text->len - 1] == '\n') {
		text->len--;
	}
	return writer_text(text);
}

const char *key_printer_format(struct key_printer *printer, const union table_value *row,
			       unsigned int part)
{
	const struct prof_dev *dev = printer->dev;

	return format_key(printer, table_key_text(dev->table, row, part), &dev->plan->keys[part]);
}

const char *key_printer_format_number(struct key_printer *printer, u64 key)
{
	return format_key(printer, &key, &(struct plan_key){ EXPR_UNSIGNED, .size = sizeof(key) });
}

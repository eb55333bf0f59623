// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <inttypes.h>

#include <kscope/base.h>

int parse_integer(const char *text, s64 min, s64 max, s64 *value, struct error *err)
{
	char *end;
	s64 number;

	errno = 0;
	number = strtoll(text, &end, 0);
	if (end == text || end[strspn(end, " \t")])
		return error_usage(
			err, "'%s' is not a whole number%s", text,
			text[0] == '0' && isdigit((u8)*end) ? " (a leading 0 makes it octal)" : "");
	if (errno || number < min || number > max)
		return error_usage(err, "%s is out of range; give %" PRId64 " to %" PRId64, text,
				   min, max);
	*value = number;
	return 0;
}

static u64 time_unit(const char *suffix)
{
	static const struct {
		const char *name;
		u64 ns;
	} units[] = {
		{ "ns", 1 },
		{ "us", NSEC_PER_USEC },
		{ "\xc2\xb5s", NSEC_PER_USEC },
		{ "ms", NSEC_PER_MSEC },
		{ "s", NSEC_PER_SEC },
		{ "sec", NSEC_PER_SEC },
		{ "m", 60 * NSEC_PER_SEC },
		{ "min", 60 * NSEC_PER_SEC },
		{ "h", 3600 * NSEC_PER_SEC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (streq(suffix, units[i].name))
			return units[i].ns;
	return 0;
}

int parse_time(const char *text, u64 unit_ns, u64 *ns, struct error *err)
{
	/* In integers, so that 0.1s is exactly 100 ms. */
	__uint128_t digits = 0, scale = 1, total;
	unsigned int nr_digits = 0;
	const char *at = text;
	bool fraction = false;

	for (; isdigit((u8)*at) || (*at == '.' && !fraction); at++) {
		if (*at == '.') {
			fraction = true;
			continue;
		}
		if (++nr_digits > 20)
			return error_usage(err, "'%s' has too many digits; give at most 20", text);
		digits = digits * 10 + (*at - '0');
		scale *= fraction ? 10 : 1;
	}
	at += strspn(at, " ");
	if (*at)
		unit_ns = time_unit(at);
	if (!nr_digits || !unit_ns)
		return error_usage(
			err, "'%s' is not a time; give a number and ns, us, ms, s, m or h", text);

	total = digits * unit_ns / scale;
	if (total > INT64_MAX)
		return error_usage(err, "%s is too long; the limit is 292 years", text);
	if (digits && !total)
		return error_usage(err, "%s is less than a nanosecond; give a unit, such as ms",
				   text);
	*ns = total;
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "source/file_time.h"

#define DAY_NS (24 * 3600 * NSEC_PER_SEC)

/* What follows the minutes, or NULL. */
static const char *parse_clock(const char *text, struct file_time *when)
{
	struct tm date = { .tm_isdst = -1 }, day = {};
	const char *rest = strptime(text, "%F %H:%M", &date) ?: strptime(text, "%FT%H:%M", &date);

	if (rest) {
		when->kind = TIME_WALL;
		when->ns = MAX(mktime(&date), 0) * NSEC_PER_SEC;
		return rest;
	}
	rest = strptime(text, "%H:%M", &day);
	when->kind = TIME_OF_DAY;
	when->ns = (day.tm_hour * 60 + day.tm_min) * 60 * NSEC_PER_SEC;
	return rest;
}

int file_time_parse(const char *text, void *member, struct error *err)
{
	struct file_time *when = member;
	const char *seconds = text + (*text == '@');
	u64 ns = 0;

	*when = (struct file_time){ *text == '@' ? TIME_STAMP : TIME_OFFSET, .text = text };
	if (strchr(text, ':')) {
		seconds = parse_clock(text, when);
		seconds = !seconds || !*seconds ? seconds : skip_prefix(seconds, ":");
		if (seconds && !*seconds)
			return 0;
	}
	if (!seconds || parse_time(seconds, NSEC_PER_SEC, &ns, err) < 0)
		return error_usage(
			err,
			"'%s' is not a time; give one from the start, such as 1.5s, an "
			"event's stamp, such as @8123.25, or a time of day, such as 14:03:07",
			text);
	when->ns += ns;
	return 0;
}

/* On the day of the start; or on the next, if that is nearer. */
static u64 wall_time_of_day(u64 day_ns, u64 start_wall_ns)
{
	time_t start = start_wall_ns / NSEC_PER_SEC;
	u64 wall_ns = 0;

	for (int later = 0; later < 2 && wall_ns + DAY_NS / 2 < start_wall_ns; later++) {
		struct tm date;

		localtime_r(&start, &date);
		date.tm_mday += later;
		date.tm_hour = day_ns / NSEC_PER_SEC / 3600;
		date.tm_min = day_ns / NSEC_PER_SEC / 60 % 60;
		date.tm_sec = day_ns / NSEC_PER_SEC % 60;
		date.tm_isdst = -1;
		wall_ns = mktime(&date) * NSEC_PER_SEC + day_ns % NSEC_PER_SEC;
	}
	return wall_ns;
}

u64 file_time_resolve(const struct file_time *when, const struct event_clock *clock, u64 start_ns)
{
	u64 start_wall_ns = event_clock_wall(clock, start_ns), offset_ns = when->ns;

	if (when->kind == TIME_STAMP)
		offset_ns = event_clock_from_stamp(clock, when->ns) - start_ns;
	else if (when->kind == TIME_WALL)
		offset_ns = when->ns - start_wall_ns;
	else if (when->kind == TIME_OF_DAY)
		offset_ns = wall_time_of_day(when->ns, start_wall_ns) - start_wall_ns;
	return (s64)offset_ns < 0 ? start_ns : start_ns + MIN(offset_ns, UINT64_MAX - 1 - start_ns);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "base/time_text.h"

char *put_wall_time(char *at, struct wall_cache *cache, u64 ns)
{
	const unsigned int fraction = 6;
	time_t second = ns / NSEC_PER_SEC;
	struct tm local;

	if (unlikely(!ns))
		return mempcpy(at, "---------- --:--:--.------", WALL_TIME_LEN);
	if (unlikely(cache->second != (u64)second || !cache->text[0])) {
		strftime(cache->text, sizeof(cache->text), "%F %T.", localtime_r(&second, &local));
		cache->second = second;
	}
	memcpy(at, cache->text, WALL_TIME_LEN - fraction);
	return put_digits(at + WALL_TIME_LEN - fraction, ns % NSEC_PER_SEC / NSEC_PER_USEC,
			  fraction);
}

void write_wall_time(struct writer *writer, u64 ns)
{
	char *at = writer_reserve(writer, WALL_TIME_LEN);

	writer_commit(writer, put_wall_time(at, &(struct wall_cache){}, ns));
}

void write_microseconds(struct writer *writer, u64 ns)
{
	writer_u64(writer, ns / NSEC_PER_USEC);
	writer_char(writer, '.');
	writer_commit(writer, put_digits(writer_reserve(writer, 3), ns % NSEC_PER_USEC, 3));
}

// SPDX-License-Identifier: GPL-2.0-only
#include "core/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#define SPARE 24

void descriptors_raise_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int descriptors_check_spare(struct error *err)
{
	int fds[SPARE], found = 0;

	while (found < SPARE && (fds[found] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
		found++;
	for (int i = 0; i < found; i++)
		close(fds[i]);
	if (found < SPARE)
		return error_system(err, -EMFILE,
				    "the limit of %ld open files leaves too few spare",
				    sysconf(_SC_OPEN_MAX));
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "slices.h"

#include <inttypes.h>

int slices_in_interval(struct prof_dev *dev, u64 period_ns, unsigned int max,
		       unsigned int *nr_slices, struct error *err)
{
	u64 interval_ns = dev->options->interval_ns;

	if (!interval_ns)
		return error_usage(err, "--period slices an interval, and -i 0 has none; "
					"give -i, such as -i 1000");
	if (interval_ns % period_ns)
		return error_usage(err,
				   "--period: %.10g ms does not divide the interval of "
				   "%.10g ms; make -i a multiple of it",
				   (double)period_ns / NSEC_PER_MSEC,
				   (double)interval_ns / NSEC_PER_MSEC);
	if (interval_ns / period_ns > max)
		return error_usage(err,
				   "--period: that makes %" PRIu64 " slices of an interval, and "
				   "the limit is %u; lengthen it, or shorten -i",
				   interval_ns / period_ns, max);
	*nr_slices = interval_ns / period_ns;
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "hardware.h"

#include <inttypes.h>

#include <kscope/sampling.h>

int hardware_set_modes(struct prof_dev *dev, struct sampling *sampling, struct error *err)
{
	struct sampling_options asked = dev->options->sampling;
	const struct hardware *hardware = dev->state;

	asked.exclude_host = hardware->exclude_host;
	asked.exclude_guest = hardware->exclude_guest;
	return sampling_set_modes(sampling, &asked, err);
}

int hardware_find_cores(struct prof_dev *dev, pmu_vec *cores, struct error *err)
{
	int r = pmus_add_cores(PMU_ROOT, cores, err);

	if (r < 0)
		return r;
	pmus_restrict(cores, dev->target->cpus);
	if (!cores->len)
		return error_system(
			err, -ENODEV,
			"none of the CPUs to watch has hardware counters; choose others "
			"with -C");
	return 0;
}

int hardware_add_counters(struct prof_dev *dev, unsigned int nr_columns, struct error *err)
{
	struct hardware *hardware = dev->state;

	hardware->counters = counting_add(dev, nr_columns);
	return hardware_set_modes(dev, &hardware->counters->modes, err);
}

void hardware_count(struct prof_dev *dev, const struct pmu *pmu, unsigned int column,
		    const char *name, const struct encoding *encoding)
{
	struct hardware *hardware = dev->state;

	output_notice(dev->output, "%s on %s is type %u, config %#" PRIx64, name, pmu->name,
		      encoding->type, encoding->config);
	counters_add(hardware->counters,
		     (struct counter){ column, .encoding = *encoding, .cpus = pmu->cpus });
}

int hardware_count_named(struct prof_dev *dev, const struct pmu *pmu, unsigned int column,
			 const char *name, struct error *err)
{
	struct encoding encoding;
	int r = pmu_encode(pmu, name, &encoding, err);

	if (r == 0)
		hardware_count(dev, pmu, column, name, &encoding);
	return r;
}

int hardware_prepare(struct prof_dev *dev, unsigned int nr_columns, pmu_vec *cores,
		     struct error *err)
{
	int r = hardware_add_counters(dev, nr_columns, err) ?: counting_refuse_sampling(dev, err);

	return r ?: hardware_find_cores(dev, cores, err);
}

int hardware_open(struct prof_dev *dev, const char *const *names, unsigned int nr_columns,
		  struct error *err)
{
	__cleanup(pmus_free) pmu_vec cores = {};
	int r = hardware_prepare(dev, nr_columns, &cores, err);

	vec_for_each(pmu, &cores)
		for (unsigned int column = 0; r == 0 && column < nr_columns; column++)
			r = hardware_count_named(dev, pmu, column, names[column], err);
	return r;
}

int hardware_sample(struct prof_dev *dev, const struct pmu *pmu, const struct sampling *sampling,
		    struct error *err)
{
	int r = prof_dev_add_sampled(dev, dev->monitor->name, sampling, err);

	if (r == 0)
		event_set_cpus(*vec_last(&dev->events), pmu->cpus);
	return r;
}

void hardware_start(struct prof_dev *dev)
{
	struct hardware *hardware = dev->state;

	counting_start(hardware->counters);
}

void hardware_report(struct prof_dev *dev, struct report *report, counting_row_fn *row)
{
	struct hardware *hardware = dev->state;

	counting_report(dev, hardware->counters, report, row);
}

const char *hardware_symbol(struct prof_dev *dev, const struct sample *sample, struct writer *room)
{
	u8 mode = sample->chain->cpu_mode;

	room->len = 0;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		writer_printf(room, "guest:0x%" PRIx64, sample->ip);
	else
		sampled_write_ip(dev, sample, room);
	return writer_text(room);
}

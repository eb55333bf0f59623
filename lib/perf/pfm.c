// SPDX-License-Identifier: GPL-2.0-only
#include <perfmon/pfmlib_perf_event.h>

#include <kscope/counters.h>
#include <kscope/files.h>

#define PFM_SYMBOLS(X) \
	X(pfm_initialize) X(pfm_terminate) X(pfm_get_pmu_info) X(pfm_get_os_event_encoding)
DEFINE_LIBRARY(pfm_api, PFM_SYMBOLS, "libpfm.so.4", "libpfm4")

/* The loaded library may know more models than the header's PFM_PMU_MAX. */
#define MAX_MODELS 4096

static bool encode_for_model(const struct pfm_api *pfm, const struct pmu *pmu, const char *model,
			     const char *name, struct encoding *encoding)
{
	__autofree char *qualified = xasprintf("%s::%s", model, name);
	struct perf_event_attr attr = {};
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	if (pfm->pfm_get_os_event_encoding(qualified, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
					   &request) != PFM_SUCCESS)
		return false;
	/* One kind of core would count something else by another kind's number. */
	if (pmu->hybrid && attr.type != pmu->type)
		return false;
	*encoding = (struct encoding){ pmu->type, attr.config, attr.config1, attr.config2 };
	return true;
}

static bool encode_any(const struct pfm_api *pfm, const struct pmu *pmu, const char *const *names,
		       struct encoding *encoding)
{
	for (int number = 0; number < MAX_MODELS; number++) {
		pfm_pmu_info_t model = { .size = sizeof(model) };

		if (pfm->pfm_get_pmu_info(number, &model) != PFM_SUCCESS || !model.is_present ||
		    model.type != PFM_PMU_TYPE_CORE)
			continue;
		for (const char *const *name = names; *name; name++)
			if (encode_for_model(pfm, pmu, model.name, *name, encoding))
				return true;
	}
	return false;
}

int pfm_try(struct error *err)
{
	struct pfm_api pfm;

	return pfm_api_load(&pfm, err);
}

int pfm_encode(const struct pmu *pmu, const char *const *names, struct encoding *encoding,
	       struct error *err)
{
	struct pfm_api pfm;
	int r = pfm_api_load(&pfm, err);
	bool found;

	if (r < 0)
		return r;
	found = pfm.pfm_initialize() == PFM_SUCCESS && encode_any(&pfm, pmu, names, encoding);
	pfm.pfm_terminate();
	if (found)
		return 0;
	return error_system(err, -ENOENT,
			    "libpfm4 knows no event like %s on this processor; install a newer "
			    "libpfm4, or name a like model in LIBPFM_FORCE_PMU",
			    names[0]);
}

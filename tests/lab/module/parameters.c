// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the PMUs that ../model.py describes. `pmu=NAME` starts one, and what follows adds to it. */
#include "model.h"

struct model models[MAX_MODELS];
int nr_models;

/* How many counters of each PMU a watchdog holds: validation ignores it, scheduling does not. */
int held[MAX_MODELS];
module_param_array(held, int, NULL, 0644);
/* Times an event was put on a core's counter, all CPUs; exact on a single-threaded emulator. */
ulong programmed;
module_param(programmed, ulong, 0444);

static int set_pmu(const char *text, const struct kernel_param *param)
{
	if (nr_models == MAX_MODELS)
		return -ENOSPC;
	return strscpy(models[nr_models++].name, text, sizeof(models->name)) < 0 ? -E2BIG : 0;
}
module_param_call(pmu, set_pmu, NULL, NULL, 0);

#define PART_OF_PMU(name) \
	static int set_##name(const char *text, const struct kernel_param *param) \
	{ \
		return nr_models && read_##name(&models[nr_models - 1], text) ? 0 : -EINVAL; \
	} \
	module_param_call(name, set_##name, NULL, NULL, 0)

static bool read_trait(struct model *m, const char *text)
{
	static const char * const names[NR_TRAITS] = {
		[INTEL] = "intel", [AMD] = "amd", [HYBRID] = "hybrid", [LOW_COUNTERS] = "low_counters",
		[METRICS] = "metrics", [NEEDS_AUX] = "needs_aux", [IBS] = "ibs", [UNCORE] = "uncore",
		[MSR] = "msr",
	};
	int trait = match_string(names, NR_TRAITS, text);

	if (trait >= 0)
		m->traits |= BIT(trait);
	return trait >= 0;
}
PART_OF_PMU(trait);

static bool read_counters(struct model *m, const char *text)
{
	return !kstrtoint(text, 10, &m->counters);
}
PART_OF_PMU(counters);

/* A list of CPUs. */
static bool read_unit(struct model *m, const char *text)
{
	struct unit *u = &m->units[m->nr_units];

	if (m->nr_units++ == MAX_UNITS)
		return false;
	u->owner = nr_cpu_ids;
	return !cpulist_parse(text, &u->cpus);
}
PART_OF_PMU(unit);

/* PATH:TEXT */
static bool read_file(struct model *m, const char *text)
{
	struct file_text *f = &m->files[m->nr_files];
	const char *colon = strchr(text, ':');

	if (m->nr_files++ == MAX_FILES || !colon || colon - text >= sizeof(f->path))
		return false;
	memcpy(f->path, text, colon - text);
	return strscpy(f->text, colon + 1, sizeof(f->text)) >= 0;
}
PART_OF_PMU(file);

/* CONFIG,EACH,FLAT */
static bool read_rate(struct model *m, const char *text)
{
	struct rate *r = &m->rates[m->nr_rates];

	return m->nr_rates++ < MAX_RATES && sscanf(text, "%llx,%u,%u", &r->config, &r->each, &r->flat) == 3;
}
PART_OF_PMU(rate);

/* DATA_SRC,WEIGHT */
static bool read_sample(struct model *m, const char *text)
{
	struct sample *s = &m->samples[m->nr_samples];

	return m->nr_samples++ < MAX_SAMPLES && sscanf(text, "%llx,%llu", &s->data_src, &s->weight) == 2;
}
PART_OF_PMU(sample);

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One CPU owns each unit of an uncore PMU, and hands its events on when it goes offline. */
#include "model.h"

struct unit *unit_of(struct model *m, int cpu)
{
	struct unit *u;

	if (!m->nr_units)
		return m->units;
	for (u = m->units; u < m->units + m->nr_units; u++)
		if (cpumask_test_cpu(cpu, &u->cpus))
			return u;
	return NULL;
}

int cpu_arrives(unsigned int cpu)
{
	struct model *m;

	for_each_model(m) {
		struct unit *u = unit_of(m, cpu);

		if (u && u->owner >= nr_cpu_ids)
			u->owner = cpu;
	}
	return 0;
}

int cpu_leaves(unsigned int cpu)
{
	struct model *m;
	unsigned int heir;

	for_each_model(m) {
		struct unit *u = unit_of(m, cpu);

		if (!has(m, UNCORE) || !u || u->owner != cpu)
			continue;
		for_each_cpu_and(heir, &u->cpus, cpu_online_mask)
			if (heir != cpu)
				break;
		u->owner = min(heir, nr_cpu_ids);
		if (heir < nr_cpu_ids)
			perf_pmu_migrate_context(&m->pmu, cpu, heir);
	}
	return 0;
}

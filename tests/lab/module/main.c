// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Registers the PMUs. */
#include <linux/cpuhotplug.h>
#include "model.h"

static int hotplug_state;

static int context_of(struct model *m)
{
	if (has(m, UNCORE) || (has(m, IBS) && !SINCE(6, 2)))
		return perf_invalid_context;
	return has(m, MSR) ? perf_sw_context : perf_hw_context;
}

static int register_model(struct model *m)
{
	bool takes_raw_events = !strcmp(m->name, "cpu") || !strcmp(m->name, "cpu_core");
	int err;

	m->pmu = (struct pmu){
		.module = THIS_MODULE, .task_ctx_nr = context_of(m), .attr_groups = sysfs_folders(m),
		.event_init = model_init, .add = model_add, .del = model_del,
		.start = model_start, .stop = model_stop, .read = model_read,
		.capabilities = has(m, IBS) || has(m, UNCORE) || has(m, MSR) ? PERF_PMU_CAP_NO_EXCLUDE : 0,
	};
#if SINCE(5, 13)
	if (has(m, HYBRID))
		m->pmu.capabilities |= PERF_PMU_CAP_EXTENDED_HW_TYPE;
#endif
	m->in_use = alloc_percpu(struct counters);
	if (!m->in_use)
		return -ENOMEM;
	err = perf_pmu_register(&m->pmu, m->name, takes_raw_events ? PERF_TYPE_RAW : -1);
	if (err)
		free_percpu(m->in_use);
	return err;
}

static void unregister_models(int count)
{
	while (count--) {
		perf_pmu_unregister(&models[count].pmu);
		free_percpu(models[count].in_use);
	}
}

static int __init model_load(void)
{
	int i, err = find_overflow_handler();

	if (err)
		return err;
	for (i = 0; i < nr_models; i++) {
		err = register_model(&models[i]);
		if (err)
			goto undo;
	}
	err = hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "model_pmu", cpu_arrives, cpu_leaves);
	if (err >= 0)
		return 0;
undo:
	unregister_models(i);
	return err;
}

static void __exit model_unload(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	unregister_models(nr_models);
}

module_init(model_load);
module_exit(model_unload);
MODULE_DESCRIPTION("Model PMUs for tests in QEMU guests");
MODULE_LICENSE("Dual MIT/GPL");

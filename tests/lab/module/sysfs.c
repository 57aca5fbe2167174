// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The files of a PMU in sysfs. */
#include "model.h"

static bool smt_is_on(void)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (cpumask_weight(topology_sibling_cpumask(cpu)) > 1)
			return true;
	return false;
}

/* "A|B" reads as A without SMT, and as B with it. */
static ssize_t show_text(struct device *dev, struct device_attribute *attr, char *buf)
{
	const char *text = container_of(attr, struct file_text, attr)->text, *bar = strchr(text, '|');

	if (bar && !smt_is_on())
		return sprintf(buf, "%.*s\n", (int)(bar - text), text);
	return sprintf(buf, "%s\n", bar ? bar + 1 : text);
}

/* An uncore PMU lists the owner of each unit, and a hybrid one its online CPUs. */
static ssize_t show_cpus(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct model *m = container_of((struct pmu *)dev_get_drvdata(dev), struct model, pmu);
	cpumask_var_t listed;
	ssize_t length;
	int cpu;

	if (!zalloc_cpumask_var(&listed, GFP_KERNEL))
		return -ENOMEM;
	for_each_online_cpu(cpu)
		if (unit_of(m, cpu) && (!has(m, UNCORE) || unit_of(m, cpu)->owner == cpu))
			cpumask_set_cpu(cpu, listed);
	length = sprintf(buf, "%*pbl\n", cpumask_pr_args(listed));
	free_cpumask_var(listed);
	return length;
}

const struct attribute_group **sysfs_folders(struct model *m)
{
	static const char * const names[NR_FOLDERS] = { NULL, "format", "events", "caps" };
	const struct attribute_group **listed = m->folder_list;
	struct file_text *f;
	int i;

	for (i = 0; i < NR_FOLDERS; i++) {
		struct attribute **next = m->attrs[i];

		for (f = m->files; f < m->files + m->nr_files; f++) {
			const char *slash = strchr(f->path, '/');

			if (names[i] ? !slash || !str_has_prefix(f->path, names[i]) : !!slash)
				continue;
			f->attr.attr = (struct attribute){ .name = slash ? slash + 1 : f->path, .mode = 0444 };
			f->attr.show = slash ? show_text : show_cpus;
			*next++ = &f->attr.attr;
		}
		m->folders[i] = (struct attribute_group){ .name = names[i], .attrs = m->attrs[i] };
		if (m->attrs[i][0])
			*listed++ = &m->folders[i];
	}
	return m->folder_list;
}

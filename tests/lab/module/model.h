/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Model PMUs for throw-away QEMU guests. Never load them on a real machine.
 * Only the "hardware" is invented: groups, multiplexing, hotplug, permissions
 * and the ring buffer are the running kernel's own perf core.
 */
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/version.h>

#define SINCE(a, b) (LINUX_VERSION_CODE >= KERNEL_VERSION(a, b, 0))

enum { MAX_MODELS = 16, MAX_FILES = 48, MAX_RATES = 64, MAX_SAMPLES = 64, MAX_UNITS = 8 };
enum { CYCLES = 0x3c, AMD_CYCLES = 0x76, INSNS = 0xc0, SLOTS = 0x400, TD_FIRST = 0x8000, TD_LAST = 0x8700,
       LOADS = 0x1cd, STORES = 0x82d0, SPR_STORES = 0x2cd, ATOM_STORES = 0x6d0, LOADS_AUX = 0x8203 };

/* `Trait` in ../pmus.py describes them. */
enum trait { INTEL, AMD, HYBRID, LOW_COUNTERS, METRICS, NEEDS_AUX, IBS, UNCORE, MSR, NR_TRAITS };

/* LOW is a general counter among 0-3. */
enum counter { FIXED_CYCLES, FIXED_INSNS, FIXED_SLOTS, GENERAL, LOW, NO_COUNTER, NR_KINDS };
struct counters { int used[NR_KINDS]; };

struct file_text { struct device_attribute attr; char path[48], text[96]; };
struct rate { u64 config; u32 each, flat; };
struct sample { u64 data_src, weight; };
/* `owner` is the CPU that holds the unit's events, or nr_cpu_ids while all of them are offline. */
struct unit { struct cpumask cpus; unsigned int owner; };

enum { NR_FOLDERS = 4 };
struct model {
	struct pmu pmu;
	char name[32];
	unsigned long traits;
	int counters, nr_files, nr_rates, nr_samples, nr_units;
	struct file_text files[MAX_FILES];
	struct rate rates[MAX_RATES];
	struct sample samples[MAX_SAMPLES];
	/* A hybrid PMU has one: the CPUs that it serves. With none, a PMU serves all. */
	struct unit units[MAX_UNITS];
	struct counters __percpu *in_use;
	struct attribute *attrs[NR_FOLDERS][MAX_FILES + 1];
	struct attribute_group folders[NR_FOLDERS];
	const struct attribute_group *folder_list[NR_FOLDERS + 1];
};
extern struct model models[MAX_MODELS];
extern int nr_models, held[MAX_MODELS];
extern ulong programmed;

#define for_each_model(m) for (m = models; m < models + nr_models; m++)
#define model_of(e) container_of((e)->pmu, struct model, pmu)
#define has(m, trait) (!!((m)->traits & BIT(trait)))

/* Kept in the bytes of pmu_private: hw.idx and its neighbours share a union with hw.hrtimer. */
struct event_state { int counter, next_sample; };
#define state_of(e) ((struct event_state *)&(e)->pmu_private)

/* counting.c */
u64 code_of(struct perf_event *e);
u32 rate_of(struct perf_event *e);
void model_read(struct perf_event *e);
void model_start(struct perf_event *e, int flags);
void model_stop(struct perf_event *e, int flags);

/* rules.c */
int model_init(struct perf_event *e);
int model_add(struct perf_event *e, int flags);
void model_del(struct perf_event *e, int flags);

/* sampling.c */
int find_overflow_handler(void);
void init_timer(struct perf_event *e);
void arm_timer(struct perf_event *e);

/* sysfs.c */
const struct attribute_group **sysfs_folders(struct model *m);

/* units.c */
struct unit *unit_of(struct model *m, int cpu);
int cpu_arrives(unsigned int cpu);
int cpu_leaves(unsigned int cpu);

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A model core PMU for throw-away QEMU guests. Never load it on a real machine.
 * Only the "hardware" is invented: groups, multiplexing, hotplug, permissions
 * and the ring buffer are the running kernel's own perf core.
 *
 * While scheduled, an event counts its planted rate * (cpu + 1) per microsecond.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/version.h>
#include <asm/irq_regs.h>

#define SINCE(a, b) (LINUX_VERSION_CODE >= KERNEL_VERSION(a, b, 0))

static char *mode = "intel";	/* intel | spr | hybrid | amd */
static int counters = 4;	/* general-purpose counters per CPU */
static int held;		/* of the counters, how many a watchdog holds: validation ignores it, scheduling does not */
static ulong rates[128];	/* config,rate,config,rate,...; an event not listed counts 0 */
static ulong samples[128];	/* data_src,weight,data_src,weight,...; each sampling event walks it in a loop */
static int nr_rates, nr_samples;
static ulong programmed;	/* times an event was put on a counter, all CPUs; exact on a single-threaded emulator */
module_param(mode, charp, 0444);
module_param(counters, int, 0444);
module_param(held, int, 0644);
module_param_array(rates, ulong, &nr_rates, 0444);
module_param_array(samples, ulong, &nr_samples, 0444);
module_param(programmed, ulong, 0444);

static typeof(perf_event_overflow) *overflow;

enum { CYCLES = 0x3c, AMD_CYCLES = 0x76, INSNS = 0xc0, SLOTS = 0x400, TD_FIRST = 0x8000, TD_LAST = 0x8700,
       LOADS = 0x1cd, STORES = 0x82d0, SPR_STORES = 0x2cd, LOADS_AUX = 0x8203 };
#define CODE_BITS 0xfff84ffffULL	/* event, umask, edge, inv, cmask */
#define UMASK_BITS 0xff00ULL

/* Intel has a fixed counter each for cycles, instructions and slots; AMD has none. */
enum { FIXED_CYCLES, FIXED_INSNS, FIXED_SLOTS, GENERAL, NO_COUNTER };
struct cpu_state { int used[NO_COUNTER + 1]; };
struct model {
	struct pmu pmu;
	struct cpu_state __percpu *cpu;
	int first_cpu, last_cpu, counters;
	bool topdown, needs_aux, ibs, amd;
};
static struct model models[2];
static int nr_models;
#define model_of(p) container_of(p, struct model, pmu)

/* Kept in the bytes of pmu_private: hw.idx and its neighbours share a union with hw.hrtimer. */
struct event_state { int counter, next_sample; };
#define state_of(e) ((struct event_state *)&(e)->pmu_private)

static u64 generic_code(struct model *m, u32 id)
{
	switch (id) {
	case PERF_COUNT_HW_CPU_CYCLES: return m->amd ? AMD_CYCLES : CYCLES;
	case PERF_COUNT_HW_INSTRUCTIONS: return INSNS;
	case PERF_COUNT_HW_BRANCH_INSTRUCTIONS: return m->amd ? 0xc2 : 0xc4;
	case PERF_COUNT_HW_BRANCH_MISSES: return m->amd ? 0xc3 : 0xc5;
	default: return 0;
	}
}
static u64 code_of(struct perf_event *e)
{
	struct model *m = model_of(e->pmu);

	if (e->attr.type == PERF_TYPE_HARDWARE)
		return generic_code(m, e->attr.config);
	return m->ibs ? LOADS : e->attr.config & CODE_BITS;
}
static bool is_slots(struct perf_event *e) { return model_of(e->pmu)->topdown && code_of(e) == SLOTS; }
static bool is_metric(struct perf_event *e)
{
	u64 c = code_of(e);

	return model_of(e->pmu)->topdown && !(c & 0xff) && c >= TD_FIRST && c <= TD_LAST;
}

/* Takes a counter for the event; returns its kind, or -1 if none of `general` is free. */
static int take_counter(struct cpu_state *c, struct perf_event *e, int general)
{
	bool intel = !model_of(e->pmu)->amd;
	int kind = is_metric(e) ? NO_COUNTER : is_slots(e) ? FIXED_SLOTS :
		   intel && code_of(e) == CYCLES && !c->used[FIXED_CYCLES] ? FIXED_CYCLES :
		   intel && code_of(e) == INSNS && !c->used[FIXED_INSNS] ? FIXED_INSNS : GENERAL;

	if (kind != NO_COUNTER && c->used[kind] >= (kind == GENERAL ? general : 1))
		return -1;
	c->used[kind]++;
	return kind;
}

/* An exact match, else the sum of the planted single-bit umasks that the event includes. */
static u32 rate_of(struct perf_event *e)
{
	u64 code = code_of(e), sum = 0;
	int i;

	for (i = 0; i + 1 < nr_rates; i += 2) {
		if (rates[i] == code) {
			sum = rates[i + 1];
			break;
		}
		if (!((rates[i] ^ code) & ~UMASK_BITS) && hweight64(rates[i] & UMASK_BITS) == 1 &&
		    rates[i] & code & UMASK_BITS)
			sum += rates[i + 1];
	}
	return sum * (smp_processor_id() + 1);
}

static void model_read(struct perf_event *e)
{
	u64 now;

	if (e->hw.state & PERF_HES_STOPPED)
		return;
	now = mul_u64_u32_div(local_clock(), rate_of(e), 1000);
	local64_add(now - local64_xchg(&e->hw.prev_count, now), &e->count);
}

static void arm_timer(struct perf_event *e)
{
	u64 ns = e->attr.freq ? NSEC_PER_SEC / e->attr.sample_freq :
		 mul_u64_u32_div(e->hw.sample_period, 1000, max(rate_of(e), 1U));

	/* the floor keeps an emulated CPU alive */
	hrtimer_start(&e->hw.hrtimer, clamp_t(u64, ns, NSEC_PER_MSEC, 60 * NSEC_PER_SEC),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static enum hrtimer_restart on_timer(struct hrtimer *t)
{
	struct perf_event *e = container_of(t, struct perf_event, hw.hrtimer);
	struct pt_regs *regs = get_irq_regs();
	struct perf_sample_data d;
	int i;

	if (e->hw.state & PERF_HES_STOPPED)
		return HRTIMER_NORESTART;
	model_read(e);
	if (regs && nr_samples > 1 && code_of(e) != LOADS_AUX &&
	    !(user_mode(regs) ? e->attr.exclude_user : e->attr.exclude_kernel)) {
		i = state_of(e)->next_sample;	/* each event walks the table on its own */
		state_of(e)->next_sample = (i + 1) % (nr_samples / 2);
		perf_sample_data_init(&d, 0x10000 + 64 * i, e->hw.last_period);
		e->hw.last_period = e->hw.sample_period;
		d.data_src.val = samples[2 * i];
		if (code_of(e) == STORES || code_of(e) == SPR_STORES)
			d.data_src.mem_op = PERF_MEM_OP_STORE;
#if SINCE(5, 12)
		d.weight.full = samples[2 * i + 1];
		if (!(e->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT))	/* a plain weight is the first field alone */
			d.weight.full = d.weight.var1_dw;
#else
		d.weight = (u32)samples[2 * i + 1];
#endif
#if SINCE(6, 1)
		d.sample_flags |= PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE;
#endif
		if (overflow(e, &d, regs))	/* throttled: the core restarts us */
			e->pmu->stop(e, 0);
	}
	if (!(e->hw.state & PERF_HES_STOPPED))
		arm_timer(e);
	return HRTIMER_NORESTART;
}

static void model_start(struct perf_event *e, int flags)
{
	local64_set(&e->hw.prev_count, mul_u64_u32_div(local_clock(), rate_of(e), 1000));
	e->hw.state = 0;
	/* frequency mode stops and starts us on every tick: keep a pending deadline */
	if (is_sampling_event(e) && !hrtimer_is_queued(&e->hw.hrtimer))
		arm_timer(e);
}

static void model_stop(struct perf_event *e, int flags)
{
	model_read(e);
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int model_add(struct perf_event *e, int flags)
{
	struct model *m = model_of(e->pmu);
	struct cpu_state *c = this_cpu_ptr(m->cpu);

	if (smp_processor_id() < m->first_cpu || smp_processor_id() > m->last_cpu)
		return -ENOENT;
	state_of(e)->counter = take_counter(c, e, m->counters - (m->ibs ? 0 : held));
	if (state_of(e)->counter < 0)
		return -EAGAIN;
	programmed++;
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		model_start(e, 0);
	perf_event_update_userpage(e);
	return 0;
}

static void model_del(struct perf_event *e, int flags)
{
	struct cpu_state *c = this_cpu_ptr(model_of(e->pmu)->cpu);

	model_stop(e, PERF_EF_UPDATE);
	hrtimer_try_to_cancel(&e->hw.hrtimer);
	c->used[state_of(e)->counter]--;
	perf_event_update_userpage(e);
}

static int model_init(struct perf_event *e)
{
	struct model *m = model_of(e->pmu);
	struct perf_event *leader = e->group_leader, *s;
	struct cpu_state empty = {};

	if (e->attr.type == PERF_TYPE_HARDWARE) {
		if (m->ibs || !generic_code(m, e->attr.config))
			return -ENOENT;
	} else if (e->attr.type != e->pmu->type) {
		return -ENOENT;
	}
	if (e->cpu >= 0 && (e->cpu < m->first_cpu || e->cpu > m->last_cpu))
		return -ENOENT;
	if (has_branch_stack(e))
		return -EOPNOTSUPP;
	if (e->attr.precise_ip && m->amd && !m->ibs)
		return -EOPNOTSUPP;
	if (is_metric(e) && (is_sampling_event(e) || leader->pmu != e->pmu || !is_slots(leader)))
		return -EINVAL;
	if (m->needs_aux && code_of(e) == LOADS && (e->attr.sample_type & PERF_SAMPLE_DATA_SRC) &&
	    (leader->pmu != e->pmu || code_of(leader) != LOADS_AUX))
		return -ENODATA;
	if (leader != e) {
		if (leader->pmu == e->pmu)
			take_counter(&empty, leader, m->counters);
		for_each_sibling_event(s, leader)
			if (s->pmu == e->pmu)
				take_counter(&empty, s, m->counters);
	}
	if (take_counter(&empty, e, m->counters) < 0)
		return -EINVAL;
#if SINCE(6, 13)
	hrtimer_setup(&e->hw.hrtimer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
	hrtimer_init(&e->hw.hrtimer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	e->hw.hrtimer.function = on_timer;
#endif
	return 0;
}

/* sysfs: every file is a constant string */
struct text { struct device_attribute attr; const char *value; };
static struct text texts[64];
static struct attribute *attr_lists[96];
static struct attribute_group groups[8];
static const struct attribute_group *group_lists[2][5];
static char cpu_ranges[2][24];
static int nr_texts, nr_attrs, nr_groups;

static ssize_t text_show(struct device *d, struct device_attribute *a, char *buf)
{
	return sprintf(buf, "%s\n", container_of(a, struct text, attr)->value);
}
static void add_dir(const struct attribute_group ***slot, const char *name)
{
	nr_attrs++;	/* leaves the NULL that ends the previous list */
	groups[nr_groups] = (struct attribute_group){ .name = name, .attrs = &attr_lists[nr_attrs] };
	*(*slot)++ = &groups[nr_groups++];
}
static void add_file(const char *name, const char *value)
{
	texts[nr_texts] = (struct text){ { .attr = { .name = name, .mode = 0444 }, .show = text_show }, value };
	attr_lists[nr_attrs++] = &texts[nr_texts++].attr.attr;
}

static int add_model(const char *name, int type, struct model spec)
{
	const struct attribute_group **g = group_lists[nr_models];
	struct model *m = &models[nr_models];
	bool amd = spec.amd, hybrid = !strcmp(mode, "hybrid");
	int err;

	*m = spec;
	m->pmu = (struct pmu){
		.module = THIS_MODULE, .task_ctx_nr = m->ibs && !SINCE(6, 2) ? perf_invalid_context : perf_hw_context,
		.attr_groups = g, .event_init = model_init, .add = model_add, .del = model_del,
		.start = model_start, .stop = model_stop, .read = model_read,
		.capabilities = m->ibs ? PERF_PMU_CAP_NO_EXCLUDE : 0,
	};
#if SINCE(5, 13)
	if (hybrid)
		m->pmu.capabilities |= PERF_PMU_CAP_EXTENDED_HW_TYPE;
#endif
	add_dir(&g, "format");
	if (m->ibs) {
		add_file("cnt_ctl", "config:19");
	} else {
		add_file("event", amd ? "config:0-7,32-35" : "config:0-7");
		add_file("umask", "config:8-15");
		add_file("edge", "config:18");
		add_file("inv", "config:23");
		add_file("cmask", "config:24-31");
		if (!amd) {
			add_file("ldlat", "config1:0-15");
			add_file("offcore_rsp", "config1:0-63");
			add_file("frontend", "config1:0-23");
		}
		add_dir(&g, "caps");
		add_file("max_precise", amd ? "0" : "3");
		add_dir(&g, "events");
		add_file("cpu-cycles", amd ? "event=0x76" : "event=0x3c");
		add_file("instructions", "event=0xc0");
		if (!amd) {
			add_file("mem-loads", "event=0xcd,umask=0x1,ldlat=3");
			add_file("mem-stores", m->needs_aux ? "event=0xcd,umask=0x2" : "event=0xd0,umask=0x82");
		}
		if (m->needs_aux)
			add_file("mem-loads-aux", "event=0x03,umask=0x82");
		if (m->topdown) {
			add_file("slots", "event=0x00,umask=0x4");
			add_file("topdown-retiring", "event=0x00,umask=0x80");
			add_file("topdown-bad-spec", "event=0x00,umask=0x81");
			add_file("topdown-fe-bound", "event=0x00,umask=0x82");
			add_file("topdown-be-bound", "event=0x00,umask=0x83");
		}
		if (m->topdown && m->needs_aux) {
			add_file("topdown-heavy-ops", "event=0x00,umask=0x84");
			add_file("topdown-br-mispredict", "event=0x00,umask=0x85");
			add_file("topdown-fetch-lat", "event=0x00,umask=0x86");
			add_file("topdown-mem-bound", "event=0x00,umask=0x87");
		}
	}
	if (hybrid) {
		sprintf(cpu_ranges[nr_models], "%d-%d", m->first_cpu, m->last_cpu);
		add_dir(&g, NULL);
		add_file("cpus", cpu_ranges[nr_models]);
	}
	m->cpu = alloc_percpu(struct cpu_state);
	if (!m->cpu)
		return -ENOMEM;
	err = perf_pmu_register(&m->pmu, name, type);
	if (err)
		free_percpu(m->cpu);
	else
		nr_models++;
	return err;
}

static void model_unload(void)
{
	while (nr_models--) {
		perf_pmu_unregister(&models[nr_models].pmu);
		free_percpu(models[nr_models].cpu);
	}
}

/* The kernel does not export its overflow handler; a probe finds it by name. */
static int __init find_overflow_handler(void)
{
	struct kprobe probe = { .symbol_name = "perf_event_overflow", .flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&probe);

	if (err)
		return err;
	overflow = (void *)probe.addr;
	unregister_kprobe(&probe);
	return 0;
}

static int __init model_load(void)
{
	int last = nr_cpu_ids - 1, err = find_overflow_handler();
	struct model core = { .last_cpu = last, .counters = counters };

	if (err)
		return err;
	core.amd = !strcmp(mode, "amd");
	core.topdown = !core.amd;
	core.needs_aux = !strcmp(mode, "spr") || !strcmp(mode, "hybrid");
	if (!strcmp(mode, "hybrid")) {
		core.last_cpu = last / 2;
		err = add_model("cpu_core", PERF_TYPE_RAW, core) ?:
		      add_model("cpu_atom", -1, (struct model){ .first_cpu = last / 2 + 1, .last_cpu = last, .counters = counters });
	} else {
		err = add_model("cpu", PERF_TYPE_RAW, core);
		if (!err && core.amd)
			err = add_model("ibs_op", -1, (struct model){ .last_cpu = last, .counters = 1, .ibs = true, .amd = true });
	}
	if (err)
		model_unload();
	return err;
}
module_init(model_load);
module_exit(model_unload);
MODULE_DESCRIPTION("Model core PMU for tests in QEMU guests");
MODULE_LICENSE("Dual MIT/GPL");

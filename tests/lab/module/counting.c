// SPDX-License-Identifier: GPL-2.0 OR MIT
/* While scheduled, an event counts its planted rate * speed a microsecond. */
#include <linux/sched/clock.h>
#include "model.h"

#define CODE_BITS 0xfff84ffffULL	/* event, umask, edge, inv, cmask */
#define UMASK_BITS 0xff00ULL
#define ANY_THREAD BIT_ULL(21)

/* 0 for a generic event that the PMU lacks. */
u64 code_of(struct perf_event *e)
{
	struct model *m = model_of(e);
	bool amd = has(m, AMD);

	if (has(m, IBS))
		return LOADS;
	if (e->attr.type != PERF_TYPE_HARDWARE)
		return has(m, UNCORE) ? e->attr.config : e->attr.config & CODE_BITS;
	switch ((u32)e->attr.config) {
	case PERF_COUNT_HW_CPU_CYCLES: return amd ? AMD_CYCLES : CYCLES;
	case PERF_COUNT_HW_INSTRUCTIONS: return INSNS;
	case PERF_COUNT_HW_BRANCH_INSTRUCTIONS: return amd ? 0xc2 : 0xc4;
	case PERF_COUNT_HW_BRANCH_MISSES: return amd ? 0xc3 : 0xc5;
	default: return 0;
	}
}

/* CPU n and unit n run at n + 1. An event with `any=1` counts for all threads of its core. */
static u32 speed_of(struct perf_event *e)
{
	struct model *m = model_of(e);
	int cpu = smp_processor_id(), thread;
	u32 sum = 0;

	if (has(m, UNCORE))
		return unit_of(m, cpu) - m->units + 1;
	if (!has(m, INTEL) || !(e->attr.config & ANY_THREAD))
		return cpu + 1;
	for_each_cpu(thread, topology_sibling_cpumask(cpu))
		sum += thread + 1;
	return sum;
}

/* An exact match, else on a core the sum of the planted single-bit umasks that the event includes. */
u32 rate_of(struct perf_event *e)
{
	struct model *m = model_of(e);
	u64 code = code_of(e);
	struct rate *r;
	u32 sum = 0;

	for (r = m->rates; r < m->rates + m->nr_rates; r++) {
		if (r->config == code)
			return r->each * speed_of(e) + r->flat;
		if (!has(m, UNCORE) && !((r->config ^ code) & ~UMASK_BITS) &&
		    hweight64(r->config & UMASK_BITS) == 1 && r->config & code & UMASK_BITS)
			sum += r->each;
	}
	return sum * speed_of(e);
}

/* prev_count is the time of the last read: a rate changes when a sibling goes offline. */
void model_read(struct perf_event *e)
{
	u64 now = local_clock(), then;
	u32 rate;

	if (e->hw.state & PERF_HES_STOPPED)
		return;
	rate = rate_of(e);
	then = local64_xchg(&e->hw.prev_count, now);
	local64_add(mul_u64_u32_div(now, rate, 1000) - mul_u64_u32_div(then, rate, 1000), &e->count);
}

void model_start(struct perf_event *e, int flags)
{
	local64_set(&e->hw.prev_count, local_clock());
	e->hw.state = 0;
	/* frequency mode stops and starts us on every tick: keep a pending deadline */
	if (is_sampling_event(e) && !hrtimer_is_queued(&e->hw.hrtimer))
		arm_timer(e);
}

void model_stop(struct perf_event *e, int flags)
{
	model_read(e);
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

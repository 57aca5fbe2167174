// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A timer plays the overflow interrupt. Each sampling event walks the planted samples in a loop. */
#include <linux/kprobes.h>
#include <asm/irq_regs.h>
#include "model.h"

static typeof(perf_event_overflow) *overflow;

/* The kernel does not export its overflow handler; a probe finds it by name. */
int find_overflow_handler(void)
{
	struct kprobe probe = { .symbol_name = "perf_event_overflow", .flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&probe);

	if (err)
		return err;
	overflow = (void *)probe.addr;
	unregister_kprobe(&probe);
	return 0;
}

void arm_timer(struct perf_event *e)
{
	u64 ns = e->attr.freq ? NSEC_PER_SEC / e->attr.sample_freq :
		 mul_u64_u32_div(e->hw.sample_period, 1000, max(rate_of(e), 1U));

	/* the floor keeps an emulated CPU alive */
	hrtimer_start(&e->hw.hrtimer, clamp_t(u64, ns, NSEC_PER_MSEC, 60 * NSEC_PER_SEC),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static void emit_sample(struct perf_event *e, struct pt_regs *regs)
{
	struct model *m = model_of(e);
	int i = state_of(e)->next_sample;
	struct perf_sample_data d;

	state_of(e)->next_sample = (i + 1) % m->nr_samples;
	perf_sample_data_init(&d, 0x10000 + 64 * i, e->hw.last_period);
	e->hw.last_period = e->hw.sample_period;
	d.data_src.val = m->samples[i].data_src;
	if (code_of(e) == STORES || code_of(e) == SPR_STORES || code_of(e) == ATOM_STORES)
		d.data_src.mem_op = PERF_MEM_OP_STORE;
#if SINCE(5, 12)
	d.weight.full = m->samples[i].weight;
	if (!(e->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT))	/* a plain weight is the first field alone */
		d.weight.full = d.weight.var1_dw;
#else
	d.weight = (u32)m->samples[i].weight;
#endif
#if SINCE(6, 1)
	d.sample_flags |= PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE;
#endif
	if (overflow(e, &d, regs))	/* throttled: the core restarts us */
		e->pmu->stop(e, 0);
}

static enum hrtimer_restart on_timer(struct hrtimer *t)
{
	struct perf_event *e = container_of(t, struct perf_event, hw.hrtimer);
	struct pt_regs *regs = get_irq_regs();

	if (e->hw.state & PERF_HES_STOPPED)
		return HRTIMER_NORESTART;
	model_read(e);
	if (regs && model_of(e)->nr_samples && code_of(e) != LOADS_AUX &&
	    !(user_mode(regs) ? e->attr.exclude_user : e->attr.exclude_kernel))
		emit_sample(e, regs);
	if (!(e->hw.state & PERF_HES_STOPPED))
		arm_timer(e);
	return HRTIMER_NORESTART;
}

void init_timer(struct perf_event *e)
{
#if SINCE(6, 13)
	hrtimer_setup(&e->hw.hrtimer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
	hrtimer_init(&e->hw.hrtimer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	e->hw.hrtimer.function = on_timer;
#endif
}
